{{- /*
The hook runs after the delete. By then the operator has lost its rights and can put nothing back,
and the webhooks are gone, so a Job that fails leaves no delete failing closed.
Its own rights exist only while it runs.
Argo CD also starts the hook after a non-cascading delete, where --post-delete makes it do nothing.
*/}}
{{- define "poolwarden.hook" -}}
labels:
  app.kubernetes.io/name: poolwarden-cleanup
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
{{- if .Values.cleanup.enabled }}
{{- $namespace := quote .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: poolwarden-cleanup
  namespace: {{ $namespace }}
  {{- include "poolwarden.hook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolwarden-cleanup
  {{- include "poolwarden.hook" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services], verbs: [get, list, patch, delete]}
  - {apiGroups: [""], resources: [services/status], verbs: [patch]}
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [get, list, patch]}
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools/status], verbs: [patch]}
  - {apiGroups: [poolwarden.dev], resources: [poolusages], verbs: [get, list, create, delete]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [inferencepools.inference.networking.k8s.io, poolusages.poolwarden.dev]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [poolwarden, poolwarden-paths]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolwarden-cleanup
  namespace: {{ $namespace }}
  {{- include "poolwarden.hook" . | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [poolwarden], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [poolwarden], verbs: [get, update, delete]}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: poolwarden-cleanup
  {{- if eq $kind "Role" }}
  namespace: {{ $namespace }}
  {{- end }}
  {{- include "poolwarden.hook" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: poolwarden-cleanup}
subjects:
  - {kind: ServiceAccount, name: poolwarden-cleanup, namespace: {{ $namespace }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # When the image cannot be pulled, the name is the only text of ours in Helm's error.
  name: if-this-fails-run-poolwarden-cleanup
  namespace: {{ $namespace }}
  {{- include "poolwarden.hook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ .Values.cleanup.deadlineSeconds | default 120 | int }}
  # This removes the Job if Helm was interrupted before it could.
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      labels:
        # The operator's name would put this Pod behind its Services.
        app.kubernetes.io/name: poolwarden-cleanup
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: poolwarden-cleanup
      restartPolicy: Never
      {{- include "poolwarden.pod" . | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "poolwarden.container" . | nindent 10 }}
          args: [cleanup, --post-delete]
{{- end }}
