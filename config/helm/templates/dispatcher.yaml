{{- $sqlite := eq .Values.database.type "sqlite" }}
{{- $portal := .Values.portal | default dict }}
{{- $publicURL := $portal.publicURL }}
{{- if and (not $publicURL) .Values.ingress.enabled .Values.ingress.host (not (contains "*" .Values.ingress.host)) }}
{{- $publicURL = printf "%s://%s" (ternary "http" "https" (empty .Values.ingress.tlsSecretName)) .Values.ingress.host }}
{{- end }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "SQLite serves one replica: set replicas to 1, or database.type to postgres" }}
{{- end }}
{{- $mail := .Values.mail | default dict }}
{{- if and (or $mail.secretName $mail.from $mail.link) (not (and $mail.secretName $mail.from)) }}
{{- fail "mail needs both mail.secretName, a Secret with the server's URL, and mail.from" }}
{{- end }}
{{- $oidc := .Values.oidc | default dict }}
{{- if and (or $oidc.issuer $oidc.clientID) (not (and $oidc.issuer $oidc.clientID $publicURL)) }}
{{- fail "signing in needs oidc.issuer, oidc.clientID, and portal.publicURL or an Ingress's host" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: entrega-dispatcher
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "entrega.labels" "dispatcher" | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $sqlite }}
  strategy: {type: Recreate}
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "entrega.labels" "dispatcher" | nindent 6 }}
  template:
    metadata:
      {{- include "entrega.podMetadata" (dict "root" . "component" "dispatcher") | nindent 6 }}
    spec:
      serviceAccountName: entrega-dispatcher
      {{- include "entrega.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 40
      {{- if not $sqlite }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: entrega
              app.kubernetes.io/component: dispatcher
      {{- end }}
      volumes:
        {{- if $sqlite }}
        - name: data
          persistentVolumeClaim: {claimName: entrega-data}
        {{- end }}
        {{- if .Values.history.enabled }}
        - name: history-cert
          secret: {secretName: entrega-history-cert}
        {{- end }}
        {{- with (.Values.encryption).secretName }}
        - name: encryption-keys
          secret: {secretName: {{ quote . }} }
        {{- end }}
        {{- with (.Values.api).tlsSecretName }}
        - name: api-cert
          secret: {secretName: {{ quote . }} }
        {{- end }}
        {{- if $portal.theme }}
        - name: portal-theme
          configMap: {name: {{ include "entrega.portalThemeName" . }} }
        {{- end }}
        {{- with $oidc.caConfigMapName }}
        - name: oidc-ca
          configMap: {name: {{ quote . }} }
        {{- end }}
        {{- if .Values.endpointDefaults }}
        - name: defaults
          configMap: {name: entrega-endpoint-defaults}
        {{- end }}
        {{- range .Values.dispatcher.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- with .Values.dispatcher.sidecars }}
      # These start before the dispatcher, and stop after it has drained.
      initContainers:
        {{- range . }}
        - {{ merge (dict "restartPolicy" "Always") . | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: dispatcher
          {{- include "entrega.container" . | nindent 10 }}
          args:
            - dispatcher
            {{- if $sqlite }}
            - --database=/var/lib/entrega/entrega.db
            {{- end }}
            {{- if .Values.history.enabled }}
            - --history-cert-dir=/etc/entrega/history
            {{- if ne (include "entrega.historyPort" .) "10250" }}
            - --history-bind-address=:{{ include "entrega.historyPort" . }}
            {{- end }}
            {{- end }}
            {{- if (.Values.api).tlsSecretName }}
            - --api-cert-dir=/etc/entrega/api
            {{- end }}
            {{- if (.Values.encryption).secretName }}
            - --encryption-keys=/etc/entrega/encryption
            {{- end }}
            {{- with $publicURL }}
            - {{ printf "--public-url=%s" . | quote }}
            {{- end }}
            {{- range $portal.allowOrigins }}
            - {{ printf "--allow-origin=%s" . | quote }}
            {{- end }}
            {{- with $portal.signInURL }}
            - {{ printf "--portal-sign-in-url=%s" . | quote }}
            {{- end }}
            {{- if $portal.theme }}
            - --portal-theme=/etc/entrega/portal/theme.yaml
            {{- end }}
            {{- range $flag, $value := dict "issuer" $oidc.issuer "client-id" $oidc.clientID "scopes" (join "," $oidc.scopes) "username-claim" $oidc.usernameClaim "username-prefix" $oidc.usernamePrefix "groups-claim" $oidc.groupsClaim "groups-prefix" $oidc.groupsPrefix }}
            {{- with $value }}
            - {{ printf "--oidc-%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- range $name, $value := $oidc.requiredClaims }}
            - {{ printf "--oidc-required-claim=%s=%s" $name $value | quote }}
            {{- end }}
            {{- if $oidc.caConfigMapName }}
            - --oidc-ca-file=/etc/entrega/oidc/ca.crt
            {{- end }}
            {{- with $mail.from }}
            - {{ printf "--mail-from=%s" . | quote }}
            {{- end }}
            {{- with $mail.link }}
            - {{ printf "--mail-link=%s" . | quote }}
            {{- end }}
            {{- if ne .Values.retention "720h" }}
            - --retention={{ .Values.retention }}
            {{- end }}
            {{- with .Values.headerPrefix }}
            - {{ printf "--header-prefix=%s" . | quote }}
            {{- end }}
            {{- with .Values.maxPayloadBytes }}
            - --max-payload-bytes={{ int . }}
            {{- end }}
            {{- with .Values.maxRequests }}
            - --max-requests={{ int . }}
            {{- end }}
            {{- if .Values.egress.allowHTTP }}
            - --allow-http
            {{- end }}
            {{- range .Values.egress.allowCIDRs }}
            - {{ printf "--allow-cidr=%s" . | quote }}
            {{- end }}
            {{- if .Values.egress.allowForTenants }}
            - --allow-for-tenants
            {{- end }}
            {{- range .Values.egress.allowSchemes }}
            - {{ printf "--allow-scheme=%s" . | quote }}
            {{- end }}
            {{- range .Values.egress.allowSourceCIDRs }}
            - {{ printf "--allow-source-cidr=%s" . | quote }}
            {{- end }}
            {{- with .Values.egress.proxy }}
            - {{ printf "--egress-proxy=%s" . | quote }}
            {{- end }}
            {{- include "entrega.commonArgs" . | indent 12 }}
            {{- range .Values.dispatcher.extraArgs }}
            - {{ quote . }}
            {{- end }}
          resources: {{ toJson .Values.dispatcher.resources }}
          env:
            {{- if not $sqlite }}
            - name: ENTREGA_DATABASE
              valueFrom:
                secretKeyRef:
                  name: {{ quote .Values.database.postgres.secretName }}
                  key: {{ quote .Values.database.postgres.secretKey }}
            {{- end }}
            {{- with $oidc.secretName }}
            - name: ENTREGA_OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: {{ $oidc.secretKey | default "clientSecret" | quote }}
            {{- end }}
            {{- with $mail.secretName }}
            - name: ENTREGA_SMTP_URL
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: {{ $mail.secretKey | default "url" | quote }}
            {{- end }}
            {{- include "entrega.memoryLimit" . | nindent 12 }}
            {{- range .Values.dispatcher.env }}
            - {{ toJson . }}
            {{- end }}
          {{- if not $sqlite }}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          ports:
            - {name: rest, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            - {name: metrics, containerPort: 8082}
            {{- if .Values.history.enabled }}
            - {name: history, containerPort: {{ include "entrega.historyPort" . }} }
            {{- end }}
          volumeMounts:
            {{- if $sqlite }}
            - {name: data, mountPath: /var/lib/entrega}
            {{- end }}
            {{- if .Values.history.enabled }}
            - {name: history-cert, mountPath: /etc/entrega/history, readOnly: true}
            {{- end }}
            {{- if (.Values.api).tlsSecretName }}
            - {name: api-cert, mountPath: /etc/entrega/api, readOnly: true}
            {{- end }}
            {{- if (.Values.encryption).secretName }}
            - {name: encryption-keys, mountPath: /etc/entrega/encryption, readOnly: true}
            {{- end }}
            {{- if $portal.theme }}
            - {name: portal-theme, mountPath: /etc/entrega/portal, readOnly: true}
            {{- end }}
            {{- if $oidc.caConfigMapName }}
            - {name: oidc-ca, mountPath: /etc/entrega/oidc, readOnly: true}
            {{- end }}
            {{- if .Values.endpointDefaults }}
            - {name: defaults, mountPath: /etc/entrega/defaults, readOnly: true}
            {{- end }}
            {{- range .Values.dispatcher.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
{{- if $sqlite }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: entrega-data
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "entrega.labels" "dispatcher" | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.database.sqlite.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.database.sqlite.size }}
{{- else if gt (int .Values.replicas) 1 }}
{{ include "entrega.file" (dict "root" $ "name" "postgres-disruption-budget.yaml") }}
{{- end }}
