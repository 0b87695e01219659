apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: entrega
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: metrics
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: entrega
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
