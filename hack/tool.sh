#!/usr/bin/env bash
# Prints the directory that holds a pinned tool, installing the tool first if need be.
#
#   hack/tool.sh controller-gen|openapi-gen|golangci-lint|helm|promtool|kubernetes|postgres|pgbouncer|node|chromium|rabbitmq|seaweedfs|moto|vm
#
# Tools are cached per user and by version, so every clone shares them. They are conda-forge's
# builds when micromamba is on PATH (promtool and PgBouncer are apt's); otherwise they are compiled,
# which is slow. Chromium alone is installed for the whole system, since it needs libraries and fonts.
set -euo pipefail

GOLANGCI_LINT=2.12.2
HELM=4.2.0
PROMETHEUS=v0.305.0
KUBERNETES=1.34.3
ETCD=3.4.16
SETUP_ENVTEST=v0.25.3
POSTGRES=18.6
NODE=26.10.0
RABBITMQ=4.2.5
SEAWEEDFS=4.18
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

# Packages are unpacked, with package lists of their own, which needs no root and starts no service.
# enter_apt PREFIX changes to a scratch directory, and sets the options that keep apt inside it.
enter_apt() {
	mkdir -p "$1/bin" "$1/apt/lists/partial"
	cd "$1/apt"
	options=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
	apt-get -qq "${options[@]}" update
}

# Older releases have promtool inside the prometheus package.
promtool_from_apt() (
	enter_apt "$1"
	apt-get -qq "${options[@]}" download promtool 2>/dev/null || apt-get -qq "${options[@]}" download prometheus
	dpkg-deb --extract ./*.deb files
	mv files/usr/bin/promtool "$1/bin/"
	rm -rf "$1/apt"
)

# It comes with the two libraries that a base system lacks, whose packages' names vary by release.
pgbouncer_from_apt() (
	umask 022
	enter_apt "$1"
	apt-cache "${options[@]}" depends pgbouncer | awk '$1 == "Depends:" && $2 ~ /^lib(c-?ares|event)/ {print $2}' |
		xargs apt-get -qq "${options[@]}" download pgbouncer
	for package in ./*.deb; do dpkg-deb --extract "$package" files; done
	mkdir "$1/lib"
	find files -name 'lib*.so.*' -exec mv {} "$1/lib/" \;
	mv files/usr/sbin/pgbouncer "$1/lib/"
	printf '#!/bin/sh\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$1/lib" "$1/lib/pgbouncer" >"$1/bin/pgbouncer"
	chmod 755 "$1" "$1/bin/pgbouncer"
	rm -rf "$1/apt"
)

pinned() { awk -v module="$1" '$1 == module {print $2}' "$root/hack/tools/go.mod"; }

find_postgres() {
	local candidate
	for candidate in "$(command -v initdb || true)" /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb; do
		if [[ -x $candidate ]]; then
			bin=$(dirname "$candidate")
			return
		fi
	done
	if ! have micromamba; then
		echo "The tests need PostgreSQL's server programs. Install them (apt-get install postgresql, brew install postgresql)," >&2
		echo "or put micromamba on PATH." >&2
		exit 1
	fi
	provide_unprivileged "$POSTGRES" from_conda "postgresql=$POSTGRES"
}

find_pgbouncer() {
	if have pgbouncer; then
		bin=$(dirname "$(command -v pgbouncer)")
	elif have apt-get; then
		provide_unprivileged apt pgbouncer_from_apt
	else
		echo "The tests need PgBouncer. Install it (brew install pgbouncer, dnf install pgbouncer)." >&2
		exit 1
	fi
}

find_node() {
	if have npm && node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2019 ? 1 : 0)'; then
		bin=$(dirname "$(command -v node)")
	elif have micromamba; then
		provide "$NODE" from_conda "nodejs=$NODE"
	else
		echo "The portal needs Node.js 20.19 or later, with npm. Install it, or put micromamba on PATH." >&2
		exit 1
	fi
}

# install_packages installs them for the whole system, where there is apt. The caller checks the result.
install_packages() {
	local as_root=(env)
	if ! have apt-get; then return; fi
	if [[ $EUID != 0 ]]; then as_root=(sudo --non-interactive); fi
	echo "Installing the packages $*" >&2
	{ "${as_root[@]}" apt-get -qq update && "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@"; } >&2 || true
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
	if ! have chromium; then install_packages chromium fonts-liberation; fi
	if ! have chromium; then
		echo "The tests need Chromium. Install it (apt-get install chromium, dnf install chromium)," >&2
		echo "or set ENTREGA_TEST_CHROMIUM_DIR to a directory with a program named chromium." >&2
		exit 1
	fi
	bin=$(dirname "$(command -v chromium)")
}

source=go
if [[ $tool == promtool ]]; then
	# conda-forge's prometheus package leaves promtool out.
	if have apt-get; then source=apt; fi
elif have micromamba; then
	source=conda
fi

case $tool/$source in
controller-gen/*) provide "$(pinned sigs.k8s.io/controller-tools)" from_tools_module sigs.k8s.io/controller-tools/cmd/controller-gen ;;
openapi-gen/*) provide "$(pinned k8s.io/kube-openapi)" from_tools_module k8s.io/kube-openapi/cmd/openapi-gen ;;
golangci-lint/conda) provide "$GOLANGCI_LINT" from_conda "golangci-lint=$GOLANGCI_LINT" ;;
golangci-lint/go) provide "$GOLANGCI_LINT" from_source github.com/golangci/golangci-lint/v2/cmd/golangci-lint "v$GOLANGCI_LINT" ;;
helm/conda) provide "$HELM" from_conda "kubernetes-helm=$HELM" ;;
helm/go) provide "$HELM" from_source helm.sh/helm/v4/cmd/helm "v$HELM" ;;
promtool/apt) provide apt promtool_from_apt ;;
promtool/go) provide "$PROMETHEUS" from_source github.com/prometheus/prometheus/cmd/promtool "$PROMETHEUS" ;;
kubernetes/conda) provide "$KUBERNETES" from_conda "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "etcd=$ETCD" ;;
kubernetes/go) provide "$KUBERNETES" from_envtest ;;
postgres/*) find_postgres ;;
pgbouncer/*) find_pgbouncer ;;
node/*) find_node ;;
chromium/*) find_chromium ;;
vm/*) find_vm ;;
rabbitmq/conda) provide "$RABBITMQ" from_conda "rabbitmq-server=$RABBITMQ" ;;
seaweedfs/conda) provide "$SEAWEEDFS" from_conda "seaweedfs=$SEAWEEDFS" ;;
moto/conda) provide "$MOTO" from_conda "moto=$MOTO" flask flask-cors ;;
rabbitmq/* | seaweedfs/* | moto/*)
	echo "The tests need $tool from conda-forge. Put micromamba on PATH, or name the directory in ENTREGA_TEST_$(tr a-z A-Z <<<"$tool")_DIR." >&2
	exit 1
	;;
*)
	echo "usage: $0 controller-gen|openapi-gen|golangci-lint|helm|promtool|kubernetes|postgres|pgbouncer|node|chromium|rabbitmq|seaweedfs|moto|vm" >&2
	exit 2
	;;
esac

# A plain "go test" finds the tool through this link.
if [[ $(readlink "$cache/current/$tool" || true) != "$bin" ]]; then
	mkdir -p "$cache/current"
	ln -sfn "$bin" "$cache/current/$tool"
fi
echo "$bin"
