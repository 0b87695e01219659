#!/usr/bin/env bash
# Writes the virtual machine's kernel, initramfs and root disk into a directory. It needs root.
#
#   hack/pods/disk.sh DIR
set -euo pipefail
mkdir -p "$1"
cd "$1"

# The guest's packages come from wherever this machine's do, if those are Debian's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
# Debian 12 has only containerd 1.6.
mmdebstrap --quiet --mode=root --variant=apt --skip=chroot/mount,check/canmount \
	--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--include=containerd,runc,containernetworking-plugins,iptables,conntrack,iproute2,kmod,mount,busybox-static,dnsmasq-base,postgresql \
	--chrooted-customize-hook='cd /tmp && apt-get -qq download $(apt-cache depends linux-image-cloud-amd64 | sed -n "s/ *Depends: \(linux-image-.*\)/\1/p") &&
		dpkg-deb -x linux-image-*.deb kernel && mv kernel/usr/lib/modules /usr/lib/ && mv kernel/boot/* /boot/ && depmod $(ls /usr/lib/modules)' \
	trixie root ${mirror:+"$mirror"}
mv root/boot/vmlinuz-* kernel

# The disk's drivers may be modules.
mkdir -p initramfs/{bin,dev,modules,root}
cp root/usr/bin/busybox initramfs/bin/
number=10
for module in $(chroot root modprobe -S "$(ls root/usr/lib/modules)" --show-depends -a virtio_pci virtio_blk crc32c ext4 |
	awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
	root/usr/bin/busybox xzcat "root$module" >"initramfs/modules/$number.ko"
	number=$((number + 1))
done
cat >initramfs/init <<'INIT'
#!/bin/busybox sh
busybox mount -t devtmpfs dev /dev
for module in /modules/*; do busybox insmod "$module"; done
busybox mount -t ext4 /dev/vda /root
busybox mkdir /root/node
busybox tar -xf /dev/vdb -C /root/node
exec busybox switch_root /root /bin/bash /node/node.sh
INIT
chmod 755 initramfs/init
(cd initramfs && find . | bin/busybox cpio -o -H newc) >initrd

mke2fs -q -t ext4 -d root disk 12G
rm -rf root initramfs
