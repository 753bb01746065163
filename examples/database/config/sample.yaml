apiVersion: demo.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  size: small
  users: [ann, bob]
