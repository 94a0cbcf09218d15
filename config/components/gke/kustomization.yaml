# Serves the webhooks on port 10250, which the firewall of a private GKE cluster leaves open.
# It does not go with host-network, because the kubelet has that port on the node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: poolwarden}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/ports/0/name, value: webhook}
      - {op: replace, path: /spec/template/spec/containers/0/ports/0/containerPort, value: 10250}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--webhook-bind-address=:10250"}
