# The operator fills this in. It is listed here so that uninstalling removes it.
apiVersion: v1
kind: Secret
metadata:
  name: poolwarden-webhook-cert
  namespace: poolwarden-system
