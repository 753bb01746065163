apiVersion: test.example.com/v1
kind: Widget
metadata:
  generation: 1
  name: w
  namespace: ns
  uid: uid-1
spec: {}
status:
  progress:
    widgets.example.com:
      object: Widget.test.example.com/ns/w
      steps:
      - failedToken: '"op-1"'
        name: create
        round: 3
        starting: 0b0e0a4c-7f3d-4e21-9a55-6c1d2e3f4a5b
        state: Running
      - name: resize
        round: 1
        state: Waiting
        token: '{"id":"op-2"}'
      - baseRound: 2
        key: ann%2Fops
        name: users/6b86b273ff34fce19d6b804e
        operation: true
        removable: true
        state: Succeeded
      uid: uid-1
      version: 1
