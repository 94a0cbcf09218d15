image:
  repository: poolwarden
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# What a delete does to an object in use, where no annotation says: strict, refuse, hold or none.
# strict guards the whole serving path, and refuse only pools and picker Services.
defaultProtection: refuse
# Whether a mistaken new reference draws a warning or is refused: warn or enforce.
referenceValidation: warn
# When a pool gets an entry in its status.parents: held, in-use or never.
poolStatus: held
# When a pool gets a headless Service: always, in-use or never.
shadowServices: always
# Gateway controllers that write no pool status, for whose Gateways to write it.
gatewayControllerNames: []
# Further kinds whose objects use pools. The operator gets the right to read each. For example:
#   - group: gateway.networking.k8s.io
#     kind: TLSRoute
#     plural: tlsroutes
#     versions: [v1, v1alpha3, v1alpha2]
#     backendRefs: ["spec.rules[].backendRefs[]"]
referrers: []
# More flags for the operator, each as --flag=value.
extraArgs: []

webhooks:
  # Without them, every delete of an object in use is held.
  enabled: true
  # Have cert-manager issue the certificate, in place of the operator.
  certManager: false
  # The API server calls the Pods on this port. A private GKE cluster needs 10250.
  port: 9443
metrics:
  port: 8443
probes:
  port: 8081
# Put the operator on its nodes' network, for a control plane that cannot reach Pod addresses.
# Each replica then needs a node of its own, on which the three ports are free.
hostNetwork: false

overridePolicy:
  # Let only those with the verb override on poolusages lower a mode or lift a pin.
  # The ClusterRole poolwarden-override grants it.
  enabled: false

monitoring:
  # A ServiceMonitor, alert rules and a dashboard. Needs the Prometheus Operator's CRDs.
  enabled: false
  # Labels by which your Prometheus selects them.
  labels: {}

cleanup:
  # Run poolwarden cleanup in a Job at the end of helm uninstall.
  enabled: true
  # When the Job gives up, as it must if its image cannot be pulled. Keep it under Helm's --timeout.
  deadlineSeconds: 120

replicas: 2
# No limit: memory grows with the cluster, and while the operator is down protected deletes fail.
resources:
  requests: {cpu: 50m, memory: 128Mi}
podAnnotations: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
