# Put the class of a gateway that supports InferencePools here.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: inference-gateway
spec:
  gatewayClassName: example
  listeners:
    - name: http
      port: 80
      protocol: HTTP
