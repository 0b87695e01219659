#!/usr/bin/env bash
# Rewrites the fixture of the store's newest format, unless that has been released, and then opens every fixture.
set -euo pipefail
cd "$(dirname "$0")/.."

run() { hack/test-env.sh go test -vet=off -count=1 ./dispatcher/internal/store -ginkgo.no-color -ginkgo.silence-skips -ginkgo.focus="$1"; }

ENTREGA_WRITE_FORMAT=1 run "The fixture of the newest format"
run "Every released format"
