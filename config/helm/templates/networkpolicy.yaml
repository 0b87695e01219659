{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: entrega
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "entrega.labels" "network" | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: entrega
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: rest}]
      from: {{ toJson .Values.networkPolicy.restFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
    # No selector can name the API server or the kubelet. The history API authenticates every caller.
    - ports: [{port: history}, {port: probes}]
{{- end }}
