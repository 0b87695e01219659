apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: entrega-data
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
