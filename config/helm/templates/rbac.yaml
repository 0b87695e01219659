{{- if and .Values.additional (or (not .Values.namespaces) .Values.history.enabled) }}
{{- fail "an additional installation needs namespaces of its own, and history.enabled=false, since a cluster has one history API" }}
{{- end }}
{{ include "entrega.file" (dict "root" $ "name" "rbac-operator.yaml") }}
{{ include "entrega.file" (dict "root" $ "name" "rbac-dispatcher.yaml") }}
{{ include "entrega.file" (dict "root" $ "name" "rbac-users.yaml") }}
{{ include "entrega.file" (dict "root" $ "name" "rbac-policy.yaml") }}
{{- if not .Values.namespaces }}
{{ include "entrega.file" (dict "root" $ "name" "rbac-bindings.yaml") }}
{{- end }}
{{- range $namespace := .Values.namespaces }}
{{- range $name := list "entrega-operator" "entrega-dispatcher" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
{{- /* Signing in asks RBAC about each user, which neither a RoleBinding nor anything else here allows while the history is off. */}}
{{- if or (.Values.api).tokenReviews (and (.Values.oidc).issuer .Values.namespaces (not .Values.history.enabled)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: entrega-token-reviews{{ if .Values.additional }}-{{ .Release.Namespace }}{{ end }}
  labels:
    app.kubernetes.io/name: entrega
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: entrega-dispatcher, namespace: {{ quote .Release.Namespace }} }
{{- end }}
