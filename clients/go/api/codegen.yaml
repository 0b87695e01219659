package: api
generate: {models: true, client: true}
output-options:
  nullable-type: true
  name-normalizer: ToCamelCaseWithInitialisms
  overlay: {path: clients/go/api/overlay.yaml}
compatibility:
  # Otherwise a new value elsewhere could rename a constant.
  always-prefix-enum-values: true
