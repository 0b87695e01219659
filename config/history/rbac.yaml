# The dispatcher asks the API server who is calling and what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: entrega-auth-delegator
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: system:auth-delegator}
subjects:
  - {kind: ServiceAccount, name: entrega-dispatcher, namespace: entrega-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: entrega-auth-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: entrega-dispatcher, namespace: entrega-system}
---
# The operator keeps the certificate in a Secret, and its CA in the APIService.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: entrega-history-cert
  labels:
    app.kubernetes.io/name: entrega
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.history.entrega.dev]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: entrega-history-cert
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: entrega-history-cert}
subjects:
  - {kind: ServiceAccount, name: entrega-operator, namespace: entrega-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: entrega-history-cert
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [entrega-history-cert]
    verbs: [get, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: entrega-history-cert
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: entrega-history-cert}
subjects:
  - {kind: ServiceAccount, name: entrega-operator, namespace: entrega-system}
