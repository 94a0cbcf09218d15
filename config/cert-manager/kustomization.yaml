# cert-manager issues the webhook certificate and injects its CA, in place of the operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
  - certificates.yaml
labels:
  - pairs:
      app.kubernetes.io/name: poolwarden
patches:
  - target: {kind: Deployment, name: poolwarden}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-cert-dir=/certs}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts, value: [{name: certs, mountPath: /certs, readOnly: true}]}
      - {op: add, path: /spec/template/spec/volumes, value: [{name: certs, secret: {secretName: poolwarden-webhook-tls}}]}
  - target: {group: admissionregistration.k8s.io}
    patch: |
      - {op: add, path: /metadata/annotations, value: {cert-manager.io/inject-ca-from: poolwarden-system/poolwarden-webhook}}
