apiVersion: v1
kind: Service
metadata:
  name: epp
spec:
  selector: {app: epp}
  ports: [{name: grpc, port: 9002}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: epp
spec:
  selector:
    matchLabels: {app: epp}
  template:
    metadata:
      labels: {app: epp}
    spec:
      containers: [{name: epp, image: picker}]
---
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata:
  name: {{ .Values.pool }}
spec:
  selector:
    matchLabels: {app: llama}
  targetPorts: [{number: 8000}]
  endpointPickerRef: {name: epp, port: {number: 9002}}
{{- if .Values.route }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: chat
spec:
  rules:
    - backendRefs:
        - {group: inference.networking.k8s.io, kind: InferencePool, name: {{ .Values.pool }}}
{{- end }}
{{- if .Values.aiGatewayRoute }}
---
apiVersion: aigateway.envoyproxy.io/v1alpha1
kind: AIGatewayRoute
metadata:
  name: chat
spec:
  rules:
    - backendRefs:
        - {group: inference.networking.k8s.io, kind: InferencePool, name: {{ .Values.pool }}}
{{- end }}
