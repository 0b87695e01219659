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
    # The namespace label of Entrega's metrics is the account's, not the pod's.
    - {port: metrics, honorLabels: true}
{{- end }}
