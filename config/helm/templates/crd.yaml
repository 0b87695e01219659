{{- /* A template, unlike a file in crds/, is upgraded. Deleting the CRD would delete every endpoint. */}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{ toYaml $crd }}
