apiVersion: v1
kind: Service
metadata:
  name: poolwarden-metrics
  namespace: poolwarden-system
spec:
  selector:
    app.kubernetes.io/name: poolwarden
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
