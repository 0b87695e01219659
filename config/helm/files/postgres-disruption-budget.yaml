# Generated from config/postgres/disruption-budget.yaml by "make generate".
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: entrega-dispatcher
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: entrega
      app.kubernetes.io/component: dispatcher
