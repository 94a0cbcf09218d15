apiVersion: v1
kind: Service
metadata:
  name: poolwarden-webhook
  namespace: poolwarden-system
spec:
  selector:
    app.kubernetes.io/name: poolwarden
  ports:
    - {name: https, port: 443, targetPort: webhook}
