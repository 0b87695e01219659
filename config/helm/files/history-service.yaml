# Generated from config/history/service.yaml by "make generate".
# This Service includes the operator, which passes connections on to the next one. While no dispatcher is
# ready, the operator answers discovery itself, so that namespaces can still be deleted.
apiVersion: v1
kind: Service
metadata:
  name: entrega-history
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
spec:
  selector:
    app.kubernetes.io/name: entrega
  ports:
    - {name: history, port: 443, targetPort: history}
---
apiVersion: v1
kind: Service
metadata:
  name: entrega-history-dispatchers
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
spec:
  selector:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
  ports:
    - {name: history, port: 443, targetPort: history}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.history.entrega.dev
  labels:
    app.kubernetes.io/name: entrega
spec:
  group: history.entrega.dev
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: entrega-history, namespace: entrega-system, port: 443}
