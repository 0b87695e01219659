#!/usr/bin/env bash
# Prints config/$OVERLAY (default: default) with the given image.
set -euo pipefail
cd "$(dirname "$0")/.."
image=${1:?usage: $0 IMAGE}
kubectl=${KUBECTL:-kubectl}
command -v "$kubectl" >/dev/null || kubectl=$(hack/tool.sh kubernetes)/kubectl
"$kubectl" kustomize "config/${OVERLAY:-default}" | sed "s|image: entrega:v0.0.0-dev\$|image: $image|"
