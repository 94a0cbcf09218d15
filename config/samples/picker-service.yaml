apiVersion: v1
kind: Service
metadata:
  name: llama-epp
spec:
  selector:
    app: llama-epp
  ports:
    - {name: grpc, port: 9002, appProtocol: kubernetes.io/h2c}
