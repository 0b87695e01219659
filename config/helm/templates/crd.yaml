{{- /* A template, unlike a file in crds/, is upgraded. Deleting a CRD would delete every object of its kind. */}}
{{- if not .Values.additional }}
{{- range $path, $_ := .Files.Glob "files/crd-*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
