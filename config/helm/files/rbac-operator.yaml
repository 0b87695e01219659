# Generated from config/rbac/operator.yaml by "make generate".
apiVersion: v1
kind: ServiceAccount
metadata:
  name: entrega-operator
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: entrega-operator
  labels:
    app.kubernetes.io/name: entrega
rules:
  - apiGroups: [entrega.dev]
    resources: [webhookendpoints]
    verbs: [get, list, watch, patch]
  - apiGroups: [entrega.dev]
    resources: [eventtypes, webhooksettings]
    verbs: [get, list, watch]
  - apiGroups: [entrega.dev]
    resources: [webhookendpoints/status, eventtypes/status, webhooksettings/status]
    verbs: [patch]
  # RBAC cannot select by label. The operator lists only Secrets labelled entrega.dev/use: endpoint.
  # It never deletes one, but some clusters demand that verb of whoever changes an owner reference.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: entrega-leader-election
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # It gives the Lease an owner, for which some clusters demand delete.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [entrega-operator]
    verbs: [get, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: entrega-leader-election
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: entrega-leader-election}
subjects:
  - {kind: ServiceAccount, name: entrega-operator, namespace: entrega-system}
