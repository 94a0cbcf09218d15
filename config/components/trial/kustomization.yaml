# Publishes status and warnings, and blocks no delete.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: poolwarden}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/0, value: --default-protection=refuse}
      - {op: replace, path: /spec/template/spec/containers/0/args/0, value: --default-protection=none}
