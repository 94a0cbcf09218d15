# The operator fills this in. It is listed here so that uninstalling removes it.
# Variants that do not use it keep it: the Pods of the variant before would create it again, as nobody's.
apiVersion: v1
kind: Secret
metadata:
  name: poolwarden-webhook-cert
  namespace: poolwarden-system
