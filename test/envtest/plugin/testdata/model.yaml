apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: front}
spec:
  gatewayClassName: example
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
apiVersion: v1
kind: Service
metadata: {name: picker}
spec:
  selector: {role: picker}
  ports: [{port: 9002}]
---
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata: {name: qwen}
spec:
  selector: {matchLabels: {model: qwen}}
  targetPorts: [{number: 8200}]
  endpointPickerRef: {name: picker, port: {number: 9002}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: ask}
spec:
  parentRefs: [{name: front}]
  rules:
  - backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: qwen}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: picker}
spec:
  selector: {matchLabels: {role: picker}}
  template:
    metadata: {labels: {role: picker}}
    spec:
      serviceAccountName: picker
      containers: [{name: main, image: picker, args: [--pool-name=qwen], ports: [{containerPort: 9002}]}]
      volumes: [{name: settings, configMap: {name: settings}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: vllm}
spec:
  replicas: 1
  selector: {matchLabels: {engine: vllm}}
  template:
    metadata: {labels: {engine: vllm, model: qwen}}
    spec:
      containers: [{name: main, image: vllm, ports: [{containerPort: 8200}]}]
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: picker}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: picker}
rules: [{apiGroups: ["", inference.networking.k8s.io], resources: [pods, inferencepools], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: picker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: picker}
subjects: [{kind: ServiceAccount, name: picker}]
