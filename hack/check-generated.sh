#!/usr/bin/env bash
# Fails if generating would change, add or remove a file. It works on a copy of the tree, so
# uncommitted work neither fails the check nor is touched by it.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/current"
tar -cf - --exclude=./.git --exclude=./bin --exclude=./dist --exclude=./.local --exclude=node_modules . | tar -xf - -C "$work/current"
cp -R "$work/current" "$work/generated"

"$work/generated/hack/generate.sh"
if ! (cd "$work" && diff -ru --exclude=node_modules current generated); then
	echo 'Generated files are out of date: run "make generate".' >&2
	exit 1
fi
