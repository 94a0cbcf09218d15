apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: poolwarden
  namespace: poolwarden-system
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: poolwarden
  endpoints:
    - port: metrics
      scheme: https
      # The series' own namespace label is that of the pool.
      honorLabels: true
      # Each replica signs its own certificate, so it is sent a token that is good for little else.
      tlsConfig: {insecureSkipVerify: true}
      authorization:
        credentials: {name: poolwarden-metrics-reader, key: token}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: poolwarden-metrics-reader
  namespace: poolwarden-system
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: poolwarden-metrics-reader
  namespace: poolwarden-system
  annotations:
    kubernetes.io/service-account.name: poolwarden-metrics-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolwarden-metrics-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwarden-metrics-reader}
subjects:
  - {kind: ServiceAccount, name: poolwarden-metrics-reader, namespace: poolwarden-system}
