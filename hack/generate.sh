#!/usr/bin/env bash
# Rewrites every generated file. "make lint" fails if that changes anything.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

module=github.com/entrega-dev/entrega
controller_gen=$(hack/tool.sh controller-gen)/controller-gen
openapi_gen=$(hack/tool.sh openapi-gen)/openapi-gen

"$controller_gen" object paths=./api/...
"$controller_gen" crd paths=./api/v1 output:crd:artifacts:config=config/crd/bases

# go:embed cannot reach outside its package, and other modules get the CRD from this copy.
mkdir -p internal/testenv/crds
rm -f internal/testenv/crds/*.yaml
cp config/crd/bases/*.yaml internal/testenv/crds/

meta=(k8s.io/apimachinery/pkg/{apis/meta/v1,runtime,version})
"$openapi_gen" --report-filename /dev/null --output-file zz_generated.openapi.go --output-model-name-file zz_generated.model_name.go \
	--output-dir dispatcher/internal/historyapi/openapi --output-pkg "$module/dispatcher/internal/historyapi/openapi" \
	"${meta[@]/#/--readonly-pkg=}" "$module/api/history/v1" "${meta[@]}"

# A chart cannot read files outside itself, so it gets copies of the manifests that it shares.
rm -f config/helm/files/*.yaml
cp config/crd/bases/*_webhookendpoints.yaml config/helm/files/crd.yaml
for manifest in rbac/{operator,dispatcher,bindings,users} dispatcher/service history/{rbac,service} postgres/disruption-budget; do
	{ echo "# Generated from config/$manifest.yaml by \"make generate\"."; cat "config/$manifest.yaml"; } >"config/helm/files/${manifest/\//-}.yaml"
done

go run ./cmd/entrega/internal/reference config/crd/bases/*_webhookendpoints.yaml >docs/reference.md
go run ./dispatcher/internal/rest/printopenapi >docs/openapi.json
