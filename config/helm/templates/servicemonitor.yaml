{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: entrega
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "entrega.labels" "metrics" | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "entrega.labels" "metrics" | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
