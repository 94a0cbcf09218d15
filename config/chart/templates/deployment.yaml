{{- $certManager := and .Values.webhooks.enabled .Values.webhooks.certManager }}
{{- $reserved := dict
  "--namespace" "use Helm's --namespace"
  "--webhooks" "use webhooks.enabled"
  "--webhook-bind-address" "use webhooks.port"
  "--metrics-bind-address" "use metrics.port"
  "--health-probe-bind-address" "use probes.port"
}}
{{- /* helm upgrade --reuse-values brings no default for a value that the old chart lacked. */}}
{{- $webhookPort := .Values.webhooks.port | default 9443 | int }}
{{- $metricsPort := (.Values.metrics).port | default 8443 | int }}
{{- $probePort := (.Values.probes).port | default 8081 | int }}
{{- $ports := list $webhookPort $metricsPort $probePort }}
{{- if ne (len (uniq $ports)) (len $ports) }}
{{- fail "webhooks.port, metrics.port and probes.port must differ" }}
{{- else if and .Values.hostNetwork (has 10250 $ports) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: choose another" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: poolwarden
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- /* Two Pods cannot share a node's ports, so a rollout that waited for a spare node might never start. */}}
    rollingUpdate: {maxUnavailable: {{ if .Values.hostNetwork }}1{{ else }}0{{ end }}, maxSurge: 1}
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
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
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
            {{- range .Values.referrers }}
            - {{ print "--referrer=" (toJson .) | quote }}
            {{- end }}
            {{- if not .Values.webhooks.enabled }}
            - --webhooks=false
            {{- else if $certManager }}
            - --webhook-cert-dir=/certs
            {{- end }}
            {{- if ne $webhookPort 9443 }}
            - --webhook-bind-address=:{{ $webhookPort }}
            {{- end }}
            {{- if ne $metricsPort 8443 }}
            - --metrics-bind-address=:{{ $metricsPort }}
            {{- end }}
            {{- if ne $probePort 8081 }}
            - --health-probe-bind-address=:{{ $probePort }}
            {{- end }}
            {{- range .Values.extraArgs }}
            {{- $remedy := get $reserved (splitList "=" . | first) }}
            {{- if and $remedy (ne . "--metrics-bind-address=0") }}
            {{- fail (printf "extraArgs: %s would not match the chart's other objects: %s" . $remedy) }}
            {{- end }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $webhookPort }} }
            - {name: metrics, containerPort: {{ $metricsPort }} }
            - {name: probes, containerPort: {{ $probePort }} }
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
