apiVersion: apps/v1
kind: Deployment
metadata:
  name: poolwarden
  namespace: poolwarden-system
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: poolwarden
  template:
    metadata:
      labels:
        app.kubernetes.io/name: poolwarden
    spec:
      serviceAccountName: poolwarden
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: poolwarden
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: poolwarden:dev
          imagePullPolicy: IfNotPresent
          args:
            - --default-protection=refuse
            - --reference-validation=warn
            - --pool-status=held
            - --shadow-services=always
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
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
            # Keep answering until every API server has seen this Pod leave the Service.
            preStop:
              sleep: {seconds: 5}
          # No limit: memory grows with the cluster, and while the operator is down protected deletes fail.
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
