# Generated from config/rbac/users.yaml by "make generate".
# Payloads are in webhookevents, which this role leaves out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: entrega-view
  labels:
    app.kubernetes.io/name: entrega
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [entrega.dev]
    resources: [webhookendpoints, webhookendpoints/status, eventtypes, eventtypes/status, eventsources, eventsources/status, webhooksettings, webhooksettings/status]
    verbs: [get, list, watch]
  - apiGroups: [history.entrega.dev]
    resources: [deliveries]
    verbs: [get, list]
  # Creating a report only reads.
  - apiGroups: [history.entrega.dev]
    resources: [endpointreports, attemptreports, recoveryreports]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: entrega-edit
  labels:
    app.kubernetes.io/name: entrega
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [entrega.dev]
    resources: [webhookendpoints, eventtypes, eventsources, webhooksettings]
    verbs: [create, update, patch, delete, deletecollection]
  # Patching status.active reactivates an endpoint.
  - apiGroups: [entrega.dev]
    resources: [webhookendpoints/status]
    verbs: [patch, update]
  - apiGroups: [history.entrega.dev]
    resources: [webhookevents]
    verbs: [get, list, create]
  - apiGroups: [history.entrega.dev]
    resources: [deliveries/redeliver, deliveries/retry, deliveries/cancel, endpointtests, endpointretries, endpointrecoveries]
    verbs: [create]
  # Both lead to the REST API, with only the scopes that the user's other rules give.
  - apiGroups: [history.entrega.dev]
    resources: [consoletokens, restrequests]
    verbs: [create]
