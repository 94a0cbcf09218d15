# cert-manager issues the webhook certificate and injects its CA, in place of the operator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificates.yaml
patches:
  - target: {kind: Deployment, name: poolwarden}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-cert-dir=/certs}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: poolwarden, namespace: poolwarden-system}
      spec:
        template:
          spec:
            containers:
              - name: operator
                volumeMounts: [{name: certs, mountPath: /certs, readOnly: true}]
            volumes: [{name: certs, secret: {secretName: poolwarden-webhook-tls}}]
  # The operator copies the CA from the first configuration into poolwarden-paths.
  - target: {group: admissionregistration.k8s.io, name: poolwarden}
    patch: |
      kind: any
      metadata:
        name: any
        annotations: {cert-manager.io/inject-ca-from: poolwarden-system/poolwarden-webhook}
