# Needs the Prometheus Operator's CRDs. Apply it after one of the installs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - alerts.yaml
  - scrape.yaml
labels:
  - pairs:
      app.kubernetes.io/name: poolwarden
configMapGenerator:
  - name: poolwarden-dashboard
    namespace: poolwarden-system
    files: [poolwarden.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
