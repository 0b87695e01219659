{{- if .Values.history.enabled }}
{{ include "entrega.file" (dict "root" $ "name" "history-rbac.yaml") }}
{{ include "entrega.file" (dict "root" $ "name" "history-service.yaml") }}
{{- end }}
