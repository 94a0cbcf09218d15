# A long-lived CA signs the serving certificate, so that renewing it changes no caBundle.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: poolwarden-self-signed
  namespace: poolwarden-system
  labels: {app.kubernetes.io/name: poolwarden}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: poolwarden-ca
  namespace: poolwarden-system
  labels: {app.kubernetes.io/name: poolwarden}
spec:
  isCA: true
  commonName: poolwarden-ca
  duration: 87600h
  secretName: poolwarden-ca
  issuerRef: {name: poolwarden-self-signed}
  privateKey: {rotationPolicy: Never}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: poolwarden-ca
  namespace: poolwarden-system
  labels: {app.kubernetes.io/name: poolwarden}
spec:
  ca: {secretName: poolwarden-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: poolwarden-webhook
  namespace: poolwarden-system
  labels: {app.kubernetes.io/name: poolwarden}
spec:
  dnsNames: [poolwarden-webhook.poolwarden-system.svc]
  secretName: poolwarden-webhook-tls
  issuerRef: {name: poolwarden-ca}
