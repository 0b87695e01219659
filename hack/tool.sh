#!/usr/bin/env bash
# Prints the directory that holds a pinned tool, installing the tool first if need be.
#
#   hack/tool.sh controller-gen|openapi-gen|oapi-codegen|golangci-lint|helm|promtool|kubernetes|etcd|postgres|pgbouncer|node|chromium|rabbitmq|seaweedfs|moto|shell|vm
#
# Tools are cached per user and by version, so every clone shares them. They are conda-forge's
# builds when micromamba is on PATH. Otherwise they are apt's or their makers', or are compiled,
# which is slow. Servers are only unpacked; Chromium and small commands are installed for the whole system.
set -euo pipefail

GOLANGCI_LINT=2.12.2
OAPI_CODEGEN=v2.9.0
HELM=4.2.0
PROMETHEUS=v0.305.0
KUBERNETES=1.34.3
ETCD=3.4.16
# The benchmark's etcd is the one that this Kubernetes ships with. With conda-forge's, which is too old to report
# a watch's progress, kube-apiserver reads every list from etcd and not from its cache.
BENCH_ETCD=3.6.5
SETUP_ENVTEST=v0.25.3
POSTGRES=18.6
NODE=26.10.0
RABBITMQ=4.2.5
SEAWEEDFS=4.18
SEAWEEDFS_SOURCE=v0.0.0-20261109003541-7506e5f91cd6
MOTO=5.1.22

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/entrega
tool=${1:-}
export CGO_ENABLED=0 GOWORK=off
unset GOOS GOARCH

have() { command -v "$1" >/dev/null; }

# provide VERSION INSTALLER [ARG...] runs "INSTALLER PREFIX ARG..." unless the version is cached.
# Each run installs into a prefix of its own and publishes it with a link, so nobody sees half an
# installation. The lock, where there is flock, only saves doing the work twice.
provide() {
	local link=$cache/$tool-$1 installer=$2
	shift 2
	if [[ ! -d $link ]]; then
		mkdir -p "$cache"
		exec 9>"$link.lock"
		if have flock; then flock 9; fi
	fi
	if [[ ! -d $link ]]; then
		echo "Installing ${link##*/} into $cache" >&2
		staging=$(mktemp -d "$link.XXXXXX")
		trap 'rm -rf "$staging"' EXIT
		chmod 755 "$staging"
		"$installer" "$staging/prefix" "$@" >&2
		trap - EXIT
		ln -sfn "$staging/prefix" "$link"
	fi
	bin=$link/bin
}

# For a server that refuses to run as root: the user it runs as instead cannot read root's home.
provide_unprivileged() {
	local cache=$cache
	if [[ $EUID == 0 ]]; then cache=/var/cache/entrega; fi
	provide "$@"
}

from_conda() { micromamba create --quiet --yes --override-channels -c conda-forge -p "$@"; }

from_tools_module() { go -C "$root/hack/tools" build -o "$1/bin/" "$2"; }

# from_source PREFIX PACKAGE VERSION [EDIT...] builds in a scratch module, because "go install"
# refuses a module that has replace directives.
from_source() {
	local prefix=$1 package=$2 version=$3
	shift 3
	mkdir -p "$prefix/src"
	go -C "$prefix/src" mod init scratch
	go -C "$prefix/src" mod edit -fmt "$@"
	go -C "$prefix/src" get "$package@$version"
	go -C "$prefix/src" build -o "$prefix/bin/" "$package"
}

etcd_from_source() {
	from_source "$1" go.etcd.io/etcd/server/v3 "v$BENCH_ETCD"
	mv "$1/bin/server" "$1/bin/etcd"
}

# setup-envtest has no kube-controller-manager, so that one is compiled. Kubernetes requires its
# own libraries at v0.0.0, which a build from outside its tree must map to their releases.
from_envtest() {
	local prefix=$1 assets gomod replaces=() library
	from_source "$prefix/setup" sigs.k8s.io/controller-runtime/tools/setup-envtest "$SETUP_ENVTEST"
	assets=$("$prefix/setup/bin/setup-envtest" use "${KUBERNETES%.*}.x" --bin-dir "$prefix/setup" -p path)
	gomod=$(go -C "$prefix/setup/src" list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$KUBERNETES")
	for library in $(awk '$3 ~ /^\.\/staging/ {print $1}' "$gomod"); do
		replaces+=("-replace=$library=$library@v0.${KUBERNETES#*.}")
	done
	from_source "$prefix" k8s.io/kubernetes/cmd/kube-controller-manager "v$KUBERNETES" "${replaces[@]}"
	cp "$assets"/* "$prefix/bin/"
	chmod -R u+w "$prefix/setup"
}

# shellcheck source=hack/apt.sh
source "$root/hack/apt.sh"

node_from_makers() (
	local name=node-v$NODE-linux-$(go env GOHOSTARCH | sed s/amd64/x64/)
	mkdir "$1"
	cd "$1"
	curl -fsS --remote-name-all "https://nodejs.org/dist/v$NODE/"{"$name.tar.gz",SHASUMS256.txt}
	sha256sum --check --ignore-missing SHASUMS256.txt
	tar --strip-components=1 -xzf "$name.tar.gz"
	rm "$name.tar.gz"
)

moto_from_pip() {
	if ! python3 -c 'import ensurepip' 2>/dev/null; then install_packages python3-venv; fi
	python3 -m venv "$1"
	"$1/bin/pip" install --quiet "moto[server]==$MOTO"
}

# missing ends the script where there is neither apt nor micromamba, or where they did not help.
missing() {
	echo "The tests need $1. CONTRIBUTING.md says how to name a copy of your own." >&2
	have apt-get || echo "With Homebrew, this provides everything: brew install micromamba pgbouncer jq chromium" >&2
	exit 1
}

# on_path PROGRAM succeeds, and sets bin, if the program is installed.
on_path() { have "$1" && bin=$(dirname "$(command -v "$1")"); }

pinned() { awk -v module="$1" '$1 == module {print $2}' "$root/hack/tools/go.mod"; }

find_postgres() {
	local candidate
	for candidate in "$(command -v initdb || true)" /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb; do
		if [[ -x $candidate ]]; then
			bin=$(dirname "$candidate")
			return
		fi
	done
	case $source in
	conda) provide_unprivileged "$POSTGRES" from_conda "postgresql=$POSTGRES" ;;
	apt) provide_unprivileged apt postgres_from_apt ;;
	*) missing PostgreSQL ;;
	esac
}

find_pgbouncer() {
	if on_path pgbouncer; then return; fi
	have apt-get || missing PgBouncer
	provide_unprivileged apt pgbouncer_from_apt
}

find_node() {
	if have npm && node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2019 ? 1 : 0)'; then
		on_path node
		return
	fi
	case $source in
	conda) provide "$NODE" from_conda "nodejs=$NODE" ;;
	apt) find_shell && provide "$NODE" node_from_makers ;;
	*) missing "Node.js 20.19 or later" ;;
	esac
}

# These are the commands that the docs' examples and the scripts use.
find_shell() {
	local command
	for command in git openssl curl jq; do
		have "$command" || install_packages "$command" ca-certificates
		on_path "$command" || missing "$command"
	done
}

find_vm() {
	if ! have qemu-system-x86_64 || ! have mmdebstrap; then install_packages qemu-system-x86 mmdebstrap debian-archive-keyring; fi
	if [[ $EUID != 0 || $(uname -m) != x86_64 ]] || ! have qemu-system-x86_64 || ! have mmdebstrap; then
		echo "The virtual machine needs root on Debian or Ubuntu on amd64, with qemu-system-x86 and mmdebstrap. Set REGISTRY to use a cluster instead." >&2
		exit 1
	fi
	provide "$(cksum <"$root/hack/pods/disk.sh" | cut -d ' ' -f 1)" vm_disk
}

vm_disk() { "$root/hack/pods/disk.sh" "$1" && mkdir "$1/bin"; }

find_chromium() {
	# Ubuntu has it only as a snap, which its package installs.
	PATH=$PATH:/snap/bin
	have chromium || install_packages chromium fonts-liberation
	have chromium || install_packages chromium-browser fonts-liberation
	on_path chromium || missing Chromium
}

source=none
if have apt-get; then source=apt; fi
# conda-forge's prometheus package leaves promtool out.
if have micromamba && [[ $tool != promtool ]]; then source=conda; fi

case $tool/$source in
controller-gen/*) provide "$(pinned sigs.k8s.io/controller-tools)" from_tools_module sigs.k8s.io/controller-tools/cmd/controller-gen ;;
openapi-gen/*) provide "$(pinned k8s.io/kube-openapi)" from_tools_module k8s.io/kube-openapi/cmd/openapi-gen ;;
oapi-codegen/*) provide "$OAPI_CODEGEN" from_source github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen "$OAPI_CODEGEN" ;;
golangci-lint/conda) provide "$GOLANGCI_LINT" from_conda "golangci-lint=$GOLANGCI_LINT" ;;
golangci-lint/*) provide "$GOLANGCI_LINT" from_source github.com/golangci/golangci-lint/v2/cmd/golangci-lint "v$GOLANGCI_LINT" ;;
helm/conda) provide "$HELM" from_conda "kubernetes-helm=$HELM" ;;
helm/*) provide "$HELM" from_source helm.sh/helm/v4/cmd/helm "v$HELM" ;;
promtool/apt) provide apt promtool_from_apt ;;
promtool/*) provide "$PROMETHEUS" from_source github.com/prometheus/prometheus/cmd/promtool "$PROMETHEUS" ;;
kubernetes/conda) provide "$KUBERNETES" from_conda "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "etcd=$ETCD" ;;
kubernetes/*) provide "$KUBERNETES-envtest" from_envtest ;;
etcd/*) provide "$BENCH_ETCD" etcd_from_source ;;
postgres/*) find_postgres ;;
pgbouncer/*) find_pgbouncer ;;
node/*) find_node ;;
chromium/*) find_chromium ;;
shell/*) find_shell ;;
vm/*) find_vm ;;
rabbitmq/conda) provide "$RABBITMQ" from_conda "rabbitmq-server=$RABBITMQ" ;;
seaweedfs/conda) provide "$SEAWEEDFS" from_conda "seaweedfs=$SEAWEEDFS" ;;
moto/conda) provide "$MOTO" from_conda "moto=$MOTO" flask flask-cors ;;
rabbitmq/apt) provide apt rabbitmq_from_apt ;;
seaweedfs/*) provide "$SEAWEEDFS_SOURCE" from_source github.com/seaweedfs/seaweedfs/weed "$SEAWEEDFS_SOURCE" ;;
moto/apt) provide "$MOTO" moto_from_pip ;;
rabbitmq/* | moto/*) missing "$tool" ;;
*)
	echo "usage: $0 controller-gen|openapi-gen|oapi-codegen|golangci-lint|helm|promtool|kubernetes|etcd|postgres|pgbouncer|node|chromium|rabbitmq|seaweedfs|moto|shell|vm" >&2
	exit 2
	;;
esac

# A plain "go test" finds the tool through this link.
if [[ $(readlink "$cache/current/$tool" || true) != "$bin" ]]; then
	mkdir -p "$cache/current"
	ln -sfn "$bin" "$cache/current/$tool"
fi
echo "$bin"
