apiVersion: v1
kind: ServiceAccount
metadata:
  name: llama-epp
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: llama-epp
rules:
  - apiGroups: [inference.networking.k8s.io]
    resources: [inferencepools]
    resourceNames: [llama]
    verbs: [list, watch]
  # With --endpoint-source=slices, grant endpointslices in discovery.k8s.io instead.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: llama-epp
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: llama-epp
subjects:
  - kind: ServiceAccount
    name: llama-epp
