apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: poolwarden
  namespace: poolwarden-system
spec:
  # Neither a single replica nor a broken one ever blocks a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: poolwarden
