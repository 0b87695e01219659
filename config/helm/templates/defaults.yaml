{{- with .Values.endpointDefaults }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: entrega-endpoint-defaults
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "entrega.labels" "defaults" | nindent 4 }}
data:
  defaults.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
