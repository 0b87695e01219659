#!/usr/bin/env bash
# Builds the image. "make image" sets IMG, ARCHS and LDFLAGS. The arguments are those of hack/image.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${IMG:?}" "${ARCHS:?}" "${LDFLAGS:?}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for arch in $ARCHS; do
	CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -ldflags "-s -w $LDFLAGS" -o "$work/$arch/" ./cmd/entrega
done
go run ./hack/image -name "$IMG" "$@" "$work"/*/entrega
