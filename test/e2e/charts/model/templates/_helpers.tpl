{{/* What the picker's container and a model server's have in common. */}}
{{- define "model.container" -}}
imagePullPolicy: Never
lifecycle:
  # Whoever sends this Pod requests needs a moment to learn that it is leaving.
  preStop:
    sleep: {seconds: 3}
{{- end }}
