{{/* Values that the previous release lacked are absent after "helm upgrade --reuse-values", so each has its default here too. */}}

{{/* entrega.file renders manifests that are generated from the kustomization, in the release's namespace and with its labels and annotations.
An additional installation gets only those that have a namespace. */}}
{{- define "entrega.file" -}}
{{- $values := .root.Values }}
{{- $extras := dict
  "Service/entrega" ($values.services).rest
  "Service/entrega-metrics" ($values.services).metrics
  "Service/entrega-history" ($values.services).history
  "Service/entrega-history-dispatchers" ($values.services).history
  "ServiceAccount/entrega-dispatcher" $values.dispatcher.serviceAccount
  "ServiceAccount/entrega-operator" $values.operator.serviceAccount }}
{{- range .root.Files.Get (printf "files/%s" .name) | replace "entrega-system" (quote .root.Release.Namespace) | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- range $key, $pairs := get $extras (printf "%s/%s" $object.kind $object.metadata.name) | default dict }}
{{- if $pairs }}
{{- $_ := set $object.metadata $key (merge (dict) (get $object.metadata $key | default dict) $pairs) }}
{{- end }}
{{- end }}
{{- if or $object.metadata.namespace (not $values.additional) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}

{{- define "entrega.historyPort" -}}
{{ .Values.history.port | default 10250 | int }}
{{- end }}

{{- define "entrega.labels" -}}
app.kubernetes.io/name: entrega
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "entrega.podMetadata" -}}
{{- $own := get .root.Values .component }}
{{- $annotations := deepCopy ($own.podAnnotations | default dict) }}
{{- with .root.Values.endpointDefaults }}
{{- $_ := set $annotations "entrega.dev/endpoint-defaults" (toYaml . | sha256sum) }}
{{- end -}}
labels: {{ merge (include "entrega.labels" .component | fromYaml) ($own.podLabels | default dict) | toJson }}
{{- with $annotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "entrega.pod" -}}
securityContext:
  {{- with .Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
  {{- end }}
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
  {{- with .Values.securityContext }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  {{- end }}
{{- end }}

{{- define "entrega.commonArgs" -}}
{{- with .Values.logLevel }}
- --log-level={{ . }}
{{- end }}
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
