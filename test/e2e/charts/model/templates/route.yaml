{{- if .Values.route }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ .Release.Name }}
spec:
  parentRefs:
    - name: gateway
  rules:
    - backendRefs:
        - {group: inference.networking.k8s.io, kind: InferencePool, name: {{ .Release.Name }}}
{{- end }}
