# Puts the operator on its nodes' network, for a control plane that cannot reach Pod addresses.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Two Pods cannot share a node's ports, so a rollout that waited for a spare node might never start.
  - target: {kind: Deployment, name: poolwarden}
    patch: |
      - {op: add, path: /spec/template/spec/hostNetwork, value: true}
      - {op: replace, path: /spec/strategy/rollingUpdate/maxUnavailable, value: 1}
  # No stricter Pod Security level admits the host's network.
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: poolwarden-system
        labels:
          pod-security.kubernetes.io/enforce: privileged
          pod-security.kubernetes.io/warn: privileged
