# An endpoint picker for the InferencePool "llama" in the same namespace.
# The pool's endpointPickerRef names this Service and port 9002.
apiVersion: v1
kind: Service
metadata:
  name: llama-epp
spec:
  selector:
    app: llama-epp
  ports:
    - name: grpc
      port: 9002
      appProtocol: http2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: llama-epp
spec:
  # Each replica counts only the requests that it routed.
  replicas: 1
  selector:
    matchLabels:
      app: llama-epp
  template:
    metadata:
      labels:
        app: llama-epp
    spec:
      serviceAccountName: llama-epp
      # Covers the preStop sleep and --drain-timeout.
      terminationGracePeriodSeconds: 130
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: picker
          image: poolwarden:dev
          imagePullPolicy: IfNotPresent
          args:
            - picker
            - --pool-name=llama
            - --drain-timeout=2m
          ports:
            - {name: grpc, containerPort: 9002}
            - {name: health, containerPort: 9003}
            - {name: metrics, containerPort: 9090}
          livenessProbe:
            grpc: {port: 9003, service: liveness}
          readinessProbe:
            grpc: {port: 9003, service: readiness}
            periodSeconds: 2
          lifecycle:
            # Gateways need a moment to learn that this Pod is leaving.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
