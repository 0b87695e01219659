#!/usr/bin/env bash
# Builds three images and runs test/pods: in a virtual machine, or with REGISTRY set, in kubectl's current cluster.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/images"
export ENTREGA_PODS_REGISTRY=${REGISTRY:-registry.invalid} ENTREGA_PODS_TAG=test-$(date +%s) ENTREGA_PODS_RELEASE_CHART=$work/config/helm
named() { echo "$ENTREGA_PODS_REGISTRY/$1:$ENTREGA_PODS_TAG"; }
output() { if [[ -n ${REGISTRY:-} ]]; then echo -push; else echo "-tar=$work/images/$1.tar"; fi; }

IMG=$(named entrega) ARCHS=$(go env GOARCH) hack/image.sh "$(output entrega)"
CGO_ENABLED=0 go build -o "$work/probe" ./test/pods/probe
go run ./hack/image -name "$(named probe)" "$(output probe)" "$work/probe"
go run ./hack/image -name "$(named release)" "$(output release)" "$(hack/previous-release.sh)"
git archive "$(sed -n 's/^LATEST=//p' hack/previous-release.sh)" config/helm | tar -x -C "$work"

go test -c -vet=off -tags pods -o "$work/pods.test" ./test/pods
suite=(env -C test/pods "$work/pods.test" -test.timeout=2h -ginkgo.timeout=2h -ginkgo.v "$@")
if [[ -n ${REGISTRY:-} ]]; then
	: "${ENTREGA_PODS_DATABASE:?must be the URL of an empty PostgreSQL database that pods can reach}"
	"${suite[@]}"
else
	hack/pods/vm.sh "$work" "$(named probe)" "${suite[@]}"
fi
