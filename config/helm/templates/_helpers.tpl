{{/* entrega.file renders a manifest that is generated from the kustomization, in the release's namespace. */}}
{{- define "entrega.file" -}}
{{ .root.Files.Get (printf "files/%s" .name) | replace "entrega-system" (quote .root.Release.Namespace) }}
{{- end }}

{{- define "entrega.labels" -}}
app.kubernetes.io/name: entrega
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "entrega.podMetadata" -}}
labels:
  {{- include "entrega.labels" .component | nindent 2 }}
{{- with .root.Values.endpointDefaults }}
annotations:
  entrega.dev/endpoint-defaults: {{ toYaml . | sha256sum | quote }}
{{- end }}
{{- end }}

{{- define "entrega.pod" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "entrega.container" -}}
image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
startupProbe:
  httpGet: {path: /healthz, port: probes}
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: probes}
  periodSeconds: 2
  timeoutSeconds: 5
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "entrega.commonArgs" -}}
{{- with .Values.namespaces }}
- --namespaces={{ join "," . }}
{{- end }}
{{- if .Values.endpointDefaults }}
- --endpoint-defaults=/etc/entrega/defaults/defaults.yaml
{{- end }}
{{- end }}

{{- define "entrega.memoryLimit" -}}
- name: ENTREGA_MEMORY_LIMIT
  valueFrom:
    resourceFieldRef: {resource: limits.memory, divisor: "1"}
{{- end }}
