#!/bin/bash
# The virtual machine's first process: a one-node cluster, and PostgreSQL beside it. Never run it anywhere else.
set -eux
[[ $$ == 1 ]]
export PATH=/node/bin:/usr/sbin:/usr/bin HOME=/root KUBECONFIG=/node/kubeconfig GOGC=400
address=10.0.2.15
cd /node

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm /etc/cni/net.d /etc/containerd /volumes/{1,2}
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t tmpfs run /run
mount -t cgroup2 cgroup /sys/fs/cgroup
mount --make-rshared /
ln -s /proc/self/fd /dev/fd
modprobe -a virtio_net overlay br_netfilter nf_conntrack
hostname node
echo "127.0.0.1 localhost node" >/etc/hosts
echo "nameserver $address" >/etc/resolv.conf
cat /proc/sys/kernel/random/uuid >/etc/machine-id
ip link set lo up
ip link set eth0 up
ip address add $address/24 dev eth0
ip route add default via 10.0.2.2

cat >/etc/cni/net.d/pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
JSON
cat >/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$(cat sandbox-image)"
cni.bin_dir = "/usr/lib/cni"
TOML
# syncFrequency is left alone, so that Secrets mount as late as they do for users.
cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
clusterDNS: [$address]
clusterDomain: cluster.local
runtimeRequestTimeout: 10m
authentication: {x509: {clientCAFile: /node/cluster.crt}}
YAML
kubectl config set-cluster node --server=https://127.0.0.1:6443

start() { "$@" >"/var/log/$1.log" 2>&1 || { tail -n 20 "/var/log/$1.log"; echo "$1 has ended"; } }
start containerd &
start etcd --data-dir /dev/shm/etcd --election-timeout 5000 --heartbeat-interval 500 &
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$address --service-cluster-ip-range=10.96.0.0/16 \
	--tls-cert-file=cluster.crt --tls-private-key-file=cluster.key --client-ca-file=cluster.crt --authorization-mode=RBAC --request-timeout=3m \
	--kubelet-client-certificate=cluster.crt --kubelet-client-key=cluster.key --kubelet-preferred-address-types=InternalIP \
	--service-account-issuer=https://kubernetes.default.svc --service-account-key-file=cluster.crt --service-account-signing-key-file=cluster.key \
	--proxy-client-cert-file=proxy.crt --proxy-client-key-file=proxy.key --requestheader-client-ca-file=proxy.crt \
	--requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group --requestheader-extra-headers-prefix=X-Remote-Extra- \
	--enable-admission-plugins=OwnerReferencesPermissionEnforcement &

postgres=$(echo /usr/lib/postgresql/*/bin)
install -d -o postgres /database /run/postgresql
as_postgres() { setpriv --reuid=postgres --regid=postgres --clear-groups "$postgres/$1" -D /database "${@:2}"; }
{
	as_postgres initdb --no-sync --encoding=UTF8 && echo "host all all 10.244.0.0/24 trust" >>/database/pg_hba.conf && as_postgres postgres -h $address
} >/var/log/postgres.log 2>&1 &

until ctr version >/dev/null 2>&1; do sleep 2; done
for image in images/*.tar; do ctr -n k8s.io images import "$image"; done
until kubectl get --raw /readyz 2>/dev/null; do sleep 5; done
start kube-controller-manager --kubeconfig=$KUBECONFIG --leader-elect=false --secure-port=0 --node-monitor-grace-period=5m --root-ca-file=cluster.crt &
start kube-scheduler --kubeconfig=$KUBECONFIG --leader-elect=false --secure-port=0 &
start kubelet --kubeconfig=$KUBECONFIG --config=kubelet.yaml &
start kube-proxy --kubeconfig=$KUBECONFIG --cluster-cidr=10.244.0.0/24 --conntrack-max-per-core=0 &
echo 1 >/proc/sys/net/ipv4/ip_forward

# Volumes without a class bind the chart's default claim.
for volume in 1 2; do
	kubectl apply -f - <<-YAML
		{apiVersion: v1, kind: PersistentVolume, metadata: {name: volume-$volume}, spec: {capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce],
		local: {path: /volumes/$volume}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}
	YAML
done

# Services get their names from a hosts file. The latest line for a name replaces the earlier one.
: >/run/services
dnsmasq --no-resolv --no-hosts --addn-hosts=/run/services --local=/#/ --user=root --pid-file=/run/dnsmasq.pid
set +x
while :; do
	kubectl get services -A --watch -o 'jsonpath={.spec.clusterIP} {.metadata.name}.{.metadata.namespace}.svc.cluster.local{"\n"}' |
		while read -r ip name; do
			sed -i "/ $name\$/d" /run/services
			echo "$ip $name" >>/run/services
			kill -HUP "$(cat /run/dnsmasq.pid)"
		done
done
