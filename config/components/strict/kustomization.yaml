# Refuses the deletes that would cut any link of a serving path.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: poolwarden}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/0, value: --default-protection=refuse}
      - {op: replace, path: /spec/template/spec/containers/0/args/0, value: --default-protection=strict}
