{{- /* The Pod has the operator's identity, whose rights the probe needs. One that fails is kept, for its log. */}}
{{- if .Values.webhooks.enabled }}
apiVersion: v1
kind: Pod
metadata:
  name: poolwarden-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    # The operator's name would put this Pod behind its Services.
    app.kubernetes.io/name: poolwarden-test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: poolwarden
  restartPolicy: Never
  {{- include "poolwarden.pod" . | nindent 2 }}
  containers:
    - name: test
      {{- include "poolwarden.container" . | nindent 6 }}
      args: [selftest]
{{- end }}
