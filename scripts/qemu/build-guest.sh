#!/bin/bash
# Makes a disk like Debian 13's cloud image: its kernel, cloud-init, netplan and AppArmor, and none of Kubernetes.
# Usage: build-guest.sh FOLDER IMAGE_STORE CACHE_ENTRY...
set -euo pipefail
folder=$1 store=$2
shift 2
packages=(
  linux-image-cloud-amd64 cloud-init netplan.io systemd-sysv systemd-resolved libpam-systemd udev dbus apparmor
  openssh-server sudo curl ca-certificates iproute2 procps
  # For the guest that tries --local.
  nodejs
)
mkdir -m 700 "$folder"
cd "$folder"
mmdebstrap --mode=root --variant=minbase --include="${packages[*]}" --aptopt='APT::Sandbox::User "root"' \
  --dpkgopt=force-unsafe-io trixie root

# Without this, cloud-init would also look for the clouds' metadata services.
echo 'datasource_list: [NoCloud]' >root/etc/cloud/cloud.cfg.d/99-nocloud.cfg
echo '/dev/vda / ext4 defaults 0 1' >root/etc/fstab
ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf

# No registry can be reached, so the container images are there already. So is what --local would download.
cp -a "$store" root/var/lib/containerd
for entry in "$@"; do
  mkdir -p "root$(dirname "$entry")"
  cp -a "$entry" "$entry.built" "root$(dirname "$entry")"
done

cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd
mke2fs -q -t ext4 -d root disk.raw 16G
rm -rf --one-file-system root
