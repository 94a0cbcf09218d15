apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - readers.yaml
  - role.yaml
  - service_account.yaml
