#!/usr/bin/env bash
# Runs a command against a one-node cluster in a new virtual machine, which has the images in WORK/images and no way out.
#
#   hack/pods/vm.sh WORK SANDBOX_IMAGE COMMAND...
set -euo pipefail
hack=$(cd "$(dirname "$0")/.." && pwd)
work=$1
echo "$2" >"$work/sandbox-image"
shift 2
kubernetes=$("$hack/tool.sh" kubernetes)
if [[ ! -x $kubernetes/kubelet ]]; then
	echo "The virtual machine needs conda-forge's Kubernetes, which has a kubelet. Put micromamba on PATH." >&2
	exit 1
fi
machine=$("$hack/tool.sh" vm)/..

# One certificate is the cluster's authority, its server's and its administrator's.
certify() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout "$work/$1.key" -out "$work/$1.crt" -subj "$2" \
		-addext subjectAltName=IP:127.0.0.1,IP:10.96.0.1 2>/dev/null
}
certify cluster /O=system:masters/CN=admin
certify proxy /CN=front-proxy
port=$((20000 + RANDOM % 10000))
export KUBECONFIG=$work/kubeconfig ENTREGA_PODS_DATABASE=postgres://postgres@10.0.2.15/postgres
cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin}}]
clusters: [{name: node, cluster: {server: "https://127.0.0.1:$port", certificate-authority: cluster.crt}}]
users: [{name: admin, user: {client-certificate: cluster.crt, client-key: cluster.key}}]
YAML

mkdir "$work/bin"
ln -s "$kubernetes"/{etcd,kubectl,kubelet,kube-{apiserver,controller-manager,scheduler,proxy}} "$work/bin/"
cp "$hack/pods/node.sh" "$work/"
(cd "$work" && tar -chf node.tar bin images node.sh sandbox-image kubeconfig {cluster,proxy}.{crt,key})

# Emulation needs no device and no privilege. ACCEL=kvm is much faster where it works.
qemu-system-x86_64 -accel "${ACCEL:-tcg,thread=multi,tb-size=512}" -cpu Westmere -smp 2 -m 5120 -display none -no-reboot \
	-kernel "$machine/kernel" -initrd "$machine/initrd" -append "console=ttyS0 quiet panic=-1 mitigations=off" -serial "file:$work/console" \
	-drive "file=$machine/disk,format=raw,if=virtio,snapshot=on" -drive "file=$work/node.tar,format=raw,if=virtio,readonly=on" \
	-nic "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:$port-:6443" &
qemu=$!
trap 'kill $qemu 2>/dev/null || true' EXIT

until "$kubernetes/kubectl" --request-timeout=10s wait node/node --for=condition=Ready --timeout=5s &>/dev/null; do
	if ! kill -0 $qemu 2>/dev/null || ((SECONDS > 1200)) || grep -qs "^[a-z-]* has ended" "$work/console"; then
		tail -n 50 "$work/console" >&2
		echo "The node did not become ready." >&2
		exit 1
	fi
	sleep 3
done
echo "The node is ready after $SECONDS s."
"$@"
