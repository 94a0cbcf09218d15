apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - configurations.yaml
  - paths.yaml
  - secret.yaml
  - service.yaml
