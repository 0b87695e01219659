# Generated from config/rbac/bindings.yaml by "make generate".
# With --namespaces, a RoleBinding in each of those namespaces can replace these.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: entrega-operator
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: entrega-operator}
subjects:
  - {kind: ServiceAccount, name: entrega-operator, namespace: entrega-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: entrega-dispatcher
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: entrega-dispatcher}
subjects:
  - {kind: ServiceAccount, name: entrega-dispatcher, namespace: entrega-system}
