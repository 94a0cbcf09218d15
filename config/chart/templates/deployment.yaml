{{- $certManager := and .Values.webhooks.enabled .Values.webhooks.certManager }}
{{- $reserved := dict
  "--namespace" "use Helm's --namespace"
  "--webhooks" "use webhooks.enabled"
  "--webhook-bind-address" "the ports are fixed"
  "--metrics-bind-address" "the ports are fixed"
  "--health-probe-bind-address" "the ports are fixed"
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: poolwarden
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: poolwarden
  template:
    metadata:
      labels: {{- include "poolwarden.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: poolwarden
      {{- include "poolwarden.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: poolwarden
      containers:
        - name: operator
          {{- include "poolwarden.container" . | nindent 10 }}
          args:
            - --default-protection={{ .Values.defaultProtection }}
            - --reference-validation={{ .Values.referenceValidation }}
            - --pool-status={{ .Values.poolStatus }}
            - --shadow-services={{ .Values.shadowServices }}
            {{- range .Values.gatewayControllerNames }}
            - {{ print "--gateway-controller-name=" . | quote }}
            {{- end }}
            {{- if not .Values.webhooks.enabled }}
            - --webhooks=false
            {{- else if $certManager }}
            - --webhook-cert-dir=/certs
            {{- end }}
            {{- range .Values.extraArgs }}
            {{- $remedy := get $reserved (splitList "=" . | first) }}
            {{- if and $remedy (ne . "--metrics-bind-address=0") }}
            {{- fail (printf "extraArgs: %s would not match the chart's other objects: %s" . $remedy) }}
            {{- end }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8443}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5}
      {{- if $certManager }}
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - {name: certs, secret: {secretName: poolwarden-webhook-tls}}
      {{- end }}
