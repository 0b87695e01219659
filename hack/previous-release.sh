#!/usr/bin/env bash
# Prints the path of entrega as the latest release had it, or the release at the commit given, for the upgrade tests.
# It is built from git history, once for each user.
set -euo pipefail

LATEST=4428b8f
COMMIT=${1:-$LATEST}

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/entrega
program=$cache/release-$COMMIT/entrega

if [[ ! -x $program ]]; then
	if ! git -C "$root" cat-file -e "$COMMIT^{commit}"; then
		echo "The upgrade tests need the commit $COMMIT. In a shallow clone, run: git fetch --unshallow" >&2
		exit 1
	fi
	mkdir -p "${program%/*}"
	staging=$(mktemp -d "$program.XXXXXX")
	trap 'rm -rf "$staging"' EXIT
	git -C "$root" archive "$COMMIT" | tar -x -C "$staging"
	unset GOOS GOARCH
	CGO_ENABLED=0 GOWORK=off go -C "$staging" build -o built ./cmd/entrega >&2
	mv "$staging/built" "$program"
fi
echo "$program"
