#!/usr/bin/env bash
# Runs npm in portal/, or in NPM_DIR, after installing Node and the locked packages if need be.
#
#   hack/npm.sh run build
set -euo pipefail
cd "$(dirname "$0")/.."
node=$(hack/tool.sh node)
export PATH=$node:$PATH
cd "${NPM_DIR:-portal}"

if ! cmp -s package-lock.json node_modules/.installed; then
	npm ci --ignore-scripts >&2
	cp package-lock.json node_modules/.installed
fi
exec npm --silent "$@"
