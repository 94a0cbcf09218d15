{{- define "poolwarden.labels" -}}
app.kubernetes.io/name: poolwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
Renders a manifest that the chart shares with kustomize, in the release's namespace.
Takes a dict of root, file and, optionally, metadata to add. make chart copies the files.
*/}}
{{- define "poolwarden.shared" -}}
{{- $namespace := .root.Release.Namespace }}
{{- $text := .root.Files.Get (print "files/" .file) | required (print "the chart lacks files/" .file) }}
{{- $text = $text | replace ".poolwarden-system.svc" (printf ".%s.svc" $namespace) | replace "namespace: poolwarden-system" (printf "namespace: %q" $namespace) }}
{{- range regexSplit "(?m)^---$" $text -1 }}
{{- with fromYaml . }}
{{- $_ := merge .metadata (dict "labels" (include "poolwarden.labels" $.root | fromYaml)) (deepCopy ($.metadata | default dict)) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the operator's Pods and the cleanup Job's have in common. */}}
{{- define "poolwarden.pod" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "poolwarden.container" -}}
{{- with .Values.image }}
{{- if .digest -}}
image: {{ printf "%s@%s" .repository .digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" .repository (.tag | default $.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
env:
  - name: POD_NAMESPACE
    valueFrom:
      fieldRef: {fieldPath: metadata.namespace}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
