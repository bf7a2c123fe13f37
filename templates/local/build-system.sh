#!/bin/bash
# Makes the slow layer of the machine image: Debian 13 with the packages that the boot script would install.
# Usage: build-system.sh FOLDER
set -euo pipefail
layer=$1
packages=(
  systemd systemd-sysv dbus procps util-linux openssl ca-certificates curl jq
  containerd runc crun containernetworking-plugins iptables nftables iproute2 conntrack
  haproxy socat e2fsprogs
  # Container images are made from these two.
  busybox-static etcd-server
)

keyring=/usr/share/keyrings/debian-archive-keyring.gpg
# Ubuntu's copy of the keyring is older than Debian 13, but it can vouch for Debian 12's, which has the new keys.
if ! compgen -G '/usr/share/keyrings/debian-archive-trixie-stable.*' >/dev/null; then
  mmdebstrap --mode=root --variant=extract --keyring="$keyring" --include=debian-archive-keyring bookworm "$layer/keys"
  keyring=$layer/keys$keyring
fi

# apt's own user cannot reach into a private cache folder.
mmdebstrap --mode=root --variant=minbase --keyring="$keyring" --include="${packages[*]}" \
  --aptopt='APT::Sandbox::User "root"' --aptopt='Acquire::Retries "3"' --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' trixie "$layer/root"
rm -rf "$layer/keys"
# The boot script enables haproxy once it has configured it. e2scrub looks for LVM volumes, of which there are none.
rm -f "$layer"/root/etc/systemd/system/*.wants/{haproxy.service,e2scrub*}
# The sources may name the keyring by a path of the host's.
sed -i 's/ \[signed-by=[^]]*\]//' "$layer/root/etc/apt/sources.list"
