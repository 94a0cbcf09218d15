# Whoever has the built-in view, edit or admin role can read PoolUsages.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolwarden-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [poolwarden.dev], resources: [poolusages], verbs: [get, list, watch]}
---
# Bind this to whatever scrapes the operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolwarden-metrics-reader
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
