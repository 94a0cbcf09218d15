apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
  - ../webhook
labels:
  - pairs:
      app.kubernetes.io/name: poolwarden
