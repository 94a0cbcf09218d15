{{- if .Values.monitoring.enabled }}
{{- range list "scrape.yaml" "alerts.yaml" }}
{{- include "poolwarden.shared" (dict "root" $ "file" . "metadata" (dict "labels" ($.Values.monitoring.labels | default dict))) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: poolwarden-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "poolwarden.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  poolwarden.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{ end }}
