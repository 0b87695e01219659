apiVersion: apps/v1
kind: Deployment
metadata:
  name: entrega-operator
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "entrega.labels" "operator" | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "entrega.labels" "operator" | nindent 6 }}
  template:
    metadata:
      {{- include "entrega.podMetadata" (dict "root" . "component" "operator") | nindent 6 }}
    spec:
      serviceAccountName: entrega-operator
      {{- include "entrega.pod" . | nindent 6 }}
      {{- if .Values.endpointDefaults }}
      volumes:
        - name: defaults
          configMap: {name: entrega-endpoint-defaults}
      {{- end }}
      containers:
        - name: operator
          {{- include "entrega.container" . | nindent 10 }}
          args:
            - operator
            - --leader-elect
            {{- if .Values.history.enabled }}
            - --history-cert-secret=entrega-history-cert
            - --history-bind-address=:{{ include "entrega.historyPort" . }}
            {{- end }}
            {{- include "entrega.commonArgs" . | indent 12 }}
            {{- range .Values.operator.extraArgs }}
            - {{ quote . }}
            {{- end }}
          resources: {{ toJson .Values.operator.resources }}
          env:
            {{- include "entrega.memoryLimit" . | nindent 12 }}
          ports:
            - {name: probes, containerPort: 8083}
            - {name: metrics, containerPort: 8084}
            {{- if .Values.history.enabled }}
            - {name: history, containerPort: {{ include "entrega.historyPort" . }} }
            {{- end }}
          {{- if .Values.endpointDefaults }}
          volumeMounts:
            - {name: defaults, mountPath: /etc/entrega/defaults, readOnly: true}
          {{- end }}
