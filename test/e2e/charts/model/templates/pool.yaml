{{- if .Values.pool }}
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {model: {{ .Release.Name }}}
  targetPorts:
    - number: 8000
  endpointPickerRef:
    name: {{ .Release.Name }}-picker
    port: {number: 9002}
{{- end }}
