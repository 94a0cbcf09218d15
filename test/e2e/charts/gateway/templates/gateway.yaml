apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: e2e-gateway
rules:
  - {apiGroups: [""], resources: [namespaces, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways, httproutes, referencegrants], verbs: [list, watch]}
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: e2e-gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: e2e-gateway}
subjects:
  - {kind: ServiceAccount, name: gateway, namespace: {{ .Release.Namespace }}}
---
apiVersion: v1
kind: Pod
metadata:
  name: gateway
spec:
  serviceAccountName: gateway
  containers:
    - name: gateway
      image: localhost/gateway:e2e
      imagePullPolicy: Never
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 1
      volumeMounts:
        # The picker client links in envtest, which makes a directory here when it is loaded.
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: tmp, emptyDir: {}}
