apiVersion: v1
kind: Service
metadata:
  name: entrega
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
spec:
  selector:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
  ports:
    - {name: rest, port: 8080, targetPort: rest}
---
apiVersion: v1
kind: Service
metadata:
  name: entrega-metrics
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: entrega
  ports:
    - {name: metrics, port: 8082, targetPort: metrics}
