# Finalizers only: every delete of an object in use is held, and none is refused.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: poolwarden}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhooks=false}
  - target: {group: admissionregistration.k8s.io, labelSelector: app.kubernetes.io/name=poolwarden}
    patch: |
      {$patch: delete, kind: any, metadata: {name: any}}
  - target: {kind: Service, name: poolwarden-webhook}
    patch: |
      {$patch: delete, kind: any, metadata: {name: any}}
