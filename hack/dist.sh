#!/usr/bin/env bash
# Builds a release into dist/. "make dist" sets VERSION, IMG, PLATFORMS and LDFLAGS.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${VERSION:?}" "${IMG:?}" "${PLATFORMS:?}" "${LDFLAGS:?}"
releases=https://github.com/entrega-dev/entrega/releases/download/$VERSION

# Helm and Krew both insist on a semantic version.
if [[ ! $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "VERSION must look like v1.2.3 or v1.2.3-rc.1, not \"$VERSION\"." >&2
	exit 2
fi
if [[ ${IMG##*/} != *:* || $IMG == *@* ]]; then
	echo "IMG must be a name with a tag, such as registry.example.com/entrega:$VERSION, not \"$IMG\"." >&2
	exit 2
fi

helm=$(hack/tool.sh helm)/helm
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

sha256() { if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

hack/render.sh "$IMG" >dist/install.yaml

cp -R config/helm "$work/chart"
sed "s|^\( *repository:\).*|\1 ${IMG%:*}|; s|^\( *tag:\).*|\1 \"${IMG##*:}\"|" config/helm/values.yaml >"$work/chart/values.yaml"
"$helm" package "$work/chart" --version "${VERSION#v}" --app-version "$VERSION" --destination dist

cat >dist/krew.yaml <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: entrega
spec:
  version: $VERSION
  homepage: https://github.com/entrega-dev/entrega
  shortDescription: Inspect and recover Entrega's webhook deliveries
  description: |
    Shows the health of webhook endpoints, publishes events, follows attempts,
    redelivers and recovers after an outage, and manages API keys, all through
    the Kubernetes API under your own RBAC.
  platforms:
YAML

for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	name=entrega_${VERSION#v}_${os}_$arch
	commands=(./cmd/entrega ./cmd/kubectl-entrega) plugin=kubectl-entrega
	if [[ $os == windows ]]; then
		commands=(./cmd/kubectl-entrega) plugin=kubectl-entrega.exe
	fi

	echo "Building $name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w $LDFLAGS" -o "$work/$name/" "${commands[@]}"
	cp LICENSE README.md "$work/$name/"
	(cd "$work/$name" && tar -czf - -- *) >"dist/$name.tar.gz"
	checksum=$(sha256 "dist/$name.tar.gz")

	cat >>dist/krew.yaml <<YAML
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $releases/$name.tar.gz
      sha256: "${checksum%% *}"
      files:
        - {from: $plugin, to: .}
        - {from: LICENSE, to: .}
      bin: $plugin
YAML
done

if compgen -G "$work/*_linux_*" >/dev/null; then
	image=dist/entrega_${VERSION#v}_image
	go run ./hack/image -name "$IMG" -tar "$image.tar" -sbom "$image.cdx.json" "$work"/*_linux_*/entrega
fi

cp -R clients/typescript "$work/client"
NPM_DIR=$work/client hack/npm.sh version --no-git-tag-version --allow-same-version "${VERSION#v}"
NPM_DIR=$work/client hack/npm.sh pack --pack-destination "$PWD/dist"

(cd dist && sha256 -- *) >"$work/checksums.txt"
mv "$work/checksums.txt" dist/
ls dist
