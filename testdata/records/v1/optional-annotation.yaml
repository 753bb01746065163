apiVersion: test.example.com/v1
kind: Widget
metadata:
  annotations:
    widgets.example.com/widget-progress: |-
      {"version":1,"object":"Widget.test.example.com/ns/w","uid":"uid-1","steps":[
       {"name":"create","state":"Running","round":3,"starting":"0b0e0a4c-7f3d-4e21-9a55-6c1d2e3f4a5b","failedToken":"\"op-1\""}
      ,{"name":"resize","state":"Waiting","round":1,"token":"{\"id\":\"op-2\"}"}
      ,{"name":"users/6b86b273ff34fce19d6b804e","state":"Succeeded","baseRound":2,"operation":true,"key":"ann%2Fops","removable":true}
      ]}
  generation: 1
  name: w
  namespace: ns
  uid: uid-1
spec: {}
status: {}
