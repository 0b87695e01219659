{{/* The name changes with the theme, which restarts the dispatcher: it reads the file only at start. */}}
{{- define "entrega.portalThemeName" -}}
entrega-portal-theme-{{ toYaml .Values.portal.theme | sha256sum | trunc 8 }}
{{- end }}
{{- with (.Values.portal).theme }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "entrega.portalThemeName" $ }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "entrega.labels" "portal" | nindent 4 }}
data:
  theme.yaml: {{ toJson . | quote }}
{{- end }}
