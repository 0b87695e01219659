# Generated from config/rbac/dispatcher.yaml by "make generate".
apiVersion: v1
kind: ServiceAccount
metadata:
  name: entrega-dispatcher
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: entrega-dispatcher
  labels:
    app.kubernetes.io/name: entrega
rules:
  # REST creates, patches and deletes endpoints.
  - apiGroups: [entrega.dev]
    resources: [webhookendpoints]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [entrega.dev]
    resources: [webhookendpoints/status, eventsources/status, webhooksettings/status]
    verbs: [patch]
  - apiGroups: [entrega.dev]
    resources: [eventtypes, eventsources, webhooksettings]
    verbs: [get, list, watch]
  # Signing secrets and API keys. The dispatcher lists only Secrets labelled entrega.dev/use.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  # A namespace's UID tells one that was made again from one that has lost its ledger. A RoleBinding grants this for its own namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # The credentials of endpoints that REST makes, and each namespace's ledger. The admission policy entrega-dispatcher-secrets allows no others.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
  # REST accepts ServiceAccount tokens. Only a ClusterRoleBinding can grant these.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
