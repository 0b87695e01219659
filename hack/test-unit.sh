#!/usr/bin/env bash
# Tests those packages in PKGS that need no server, for "make test-unit". The arguments go to "go test".
set -euo pipefail
cd "$(dirname "$0")/.."

# With this, storetest offers SQLite alone, and a spec that starts a server all the same fails.
export ENTREGA_TEST_UNIT=1

# A package is left out if its tests link the control plane or the brokers. The suites of the
# built programs, and that of PostgreSQL's own test server, are left out too.
needs_server=' [^ ]+/internal/testenv(/brokertest)?( |$)|^[^ ]+/(test/[^ ]+|testenv/pgtest)\.test '
packages=$(go list -test -f '{{.ImportPath}} {{join .Deps " "}}' $PKGS | grep -vE "$needs_server" | sed -n 's/^\([^ ]*\)\.test .*/\1/p')
exec go test -vet=off ${packages:?"every suite in PKGS needs a server"} "$@"
