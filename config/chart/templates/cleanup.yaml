{{- /*
The hook runs after the delete. By then the operator has lost its rights and can put nothing back,
and the webhooks are gone, so a Job that fails leaves no delete failing closed.
Its own rights exist only while it runs.
*/}}
{{- define "poolwarden.hook" -}}
name: poolwarden-cleanup
labels:
  app.kubernetes.io/name: poolwarden-cleanup
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if .Values.cleanup.enabled }}
{{- $namespace := quote .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ $namespace }}
  {{- include "poolwarden.hook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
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
    resourceNames: [poolwarden]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ $namespace }}
  {{- include "poolwarden.hook" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [poolwarden], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [poolwarden], verbs: [get, update, delete]}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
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
  namespace: {{ $namespace }}
  {{- include "poolwarden.hook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        # Not the operator's name, by which cleanup looks for Pods that still run.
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
          args: [cleanup]
{{- end }}
