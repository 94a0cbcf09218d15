{{- with .Values.referrers }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolwarden-referrers
  labels: {{- include "poolwarden.labels" $ | nindent 4 }}
rules:
  {{- range . }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ quote .plural }}], verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolwarden-referrers
  labels: {{- include "poolwarden.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwarden-referrers}
subjects:
  - {kind: ServiceAccount, name: poolwarden, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
