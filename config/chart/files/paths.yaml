# The operator fills in the webhooks, for the namespaces that hold a serving path.
# To leave the field out here is what keeps Helm, Argo CD and Flux from seeing drift.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: poolwarden-paths
