apiVersion: v1
kind: ServiceAccount
metadata:
  name: poolwarden
  namespace: poolwarden-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolwarden
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwarden}
subjects:
  - {kind: ServiceAccount, name: poolwarden, namespace: poolwarden-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolwarden
  namespace: poolwarden-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolwarden}
subjects:
  - {kind: ServiceAccount, name: poolwarden, namespace: poolwarden-system}
