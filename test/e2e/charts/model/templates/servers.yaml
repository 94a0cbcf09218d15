{{- if .Values.servers }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}, model: {{ .Values.model | default .Release.Name }}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 5
      containers:
        - name: server
          image: localhost/modelserver:e2e
          {{- include "model.container" . | nindent 10 }}
          args: {{ toJson .Values.serverArgs }}
          ports:
            - containerPort: 8000
          readinessProbe:
            httpGet: {port: 8000}
            periodSeconds: 1
            timeoutSeconds: 10
{{- end }}
