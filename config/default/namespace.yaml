apiVersion: v1
kind: Namespace
metadata:
  name: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    pod-security.kubernetes.io/enforce: restricted
