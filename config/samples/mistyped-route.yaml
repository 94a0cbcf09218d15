# The backend lacks its group. The API server accepts that, and no gateway will send it traffic.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: mistyped
spec:
  parentRefs:
    - name: inference-gateway
  rules:
    - backendRefs:
        - kind: InferencePool
          name: llama
