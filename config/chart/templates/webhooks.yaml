{{- if .Values.webhooks.enabled }}
{{- $metadata := dict }}
{{- if .Values.webhooks.certManager }}
{{- $metadata = dict "annotations" (dict "cert-manager.io/inject-ca-from" (print .Release.Namespace "/poolwarden-webhook")) }}
{{- include "poolwarden.shared" (dict "root" . "file" "certificates.yaml") }}
{{- end }}
{{- include "poolwarden.shared" (dict "root" . "file" "service.yaml") }}
{{- include "poolwarden.shared" (dict "root" . "file" "configurations.yaml" "metadata" $metadata) }}
{{- include "poolwarden.shared" (dict "root" . "file" "paths.yaml") }}
{{- end }}
