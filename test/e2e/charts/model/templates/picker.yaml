{{- if .Values.pool }}
{{- $name := print .Release.Name "-picker" }}
{{- $configMap := .Values.configMapName | default $name }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {app: {{ $name }}}
  ports:
    - {name: grpc, port: 9002}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  strategy: {type: {{ .Values.pickerStrategy }}}
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: 5
      containers:
        - name: picker
          image: {{ .Values.pickerImage }}
          {{- include "model.container" . | nindent 10 }}
          args:
            {{- range .Values.pickerArgs }}
            - {{ quote . }}
            {{- end }}
            - --pool-name={{ .Values.pickerPool | default .Release.Name }}
            - --pool-namespace={{ .Release.Namespace }}
            - --secure-serving=false
          ports:
            - containerPort: 9002
          readinessProbe:
            grpc: {port: 9003, service: inference-extension}
            periodSeconds: 1
            timeoutSeconds: 10
          volumeMounts:
            - {name: config, mountPath: /config}
      volumes:
        - {name: config, configMap: {name: {{ $configMap }}}}
---
# As with a production picker's configuration, no new Pod starts without it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $configMap }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Values.roleBindingName | default $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
