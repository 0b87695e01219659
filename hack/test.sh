#!/usr/bin/env bash
# Tests the packages in PKGS, for "make test". The arguments go to "go test".
set -euo pipefail
cd "$(dirname "$0")/.."
unset ENTREGA_TEST_UNIT

# These suites reach Entrega only through the built programs or its manifests. The race detector cannot see
# into another process, so it would only slow them down. Every other package runs under it.
outside='/test/(faults|portal|install|clients|compatibility|monitoring)$'
# SQLite is translated C, with memory of its own. Watching that for races finds nothing, and is very slow.
uninstrumented='modernc.org/sqlite/lib=-race=false -d=checkptr=0'

packages=$(go list $PKGS)
status=0
if plain=$(grep -E "$outside" <<<"$packages"); then
	CGO_ENABLED=0 go test -vet=off -count=1 -timeout 60m $plain "$@" || status=$?
fi
if raced=$(grep -vE "$outside" <<<"$packages"); then
	CGO_ENABLED=1 go test -race -gcflags="$uninstrumented" -vet=off -count=1 -timeout 60m $raced "$@" || status=$?
fi
exit $status
