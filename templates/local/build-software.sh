#!/bin/bash
# Makes the quick layer of the machine image: Kubernetes' programs, and containerd's store with every image in it.
# Runs in mount and network namespaces of its own.
# Usage: build-software.sh FOLDER SYSTEM_FOLDER COREDNS NODE NODE_IMAGE KUBERNETES_BIN [NEXT_KUBERNETES_BIN]
set -euo pipefail
layer=$1 system=$2 coredns=$3 node=$4 node_image=$5 kubernetes=$6 next=${7:-}
here=$(dirname "$0")

# The host's libraries keep their paths, for its loader. conda-forge's Node finds its own in ../lib.
copy_from_host() {
  local program=$1 target=$2 library copy
  install -D "$program" "scratch/node$target"
  while read -r library; do
    copy=$library
    [[ $library != */bin/../lib/* ]] || copy=/usr/local/lib/${library##*/}
    [[ -e scratch/node$copy ]] || install -D "$library" "scratch/node$copy"
  done < <(ldd "$program" | sed -n 's|^[^/]*\(/.*\) (0x[0-9a-f]*)$|\1|p')
}

# Lays a release out as Kubernetes' download site does. A machine of any instance type runs the host's programs.
add_to_mirror() {
  local folder
  folder=root/var/lib/kube-up/mirror/release/$("$1/kubeadm" version -o short)/bin/linux
  install -D -t "$folder/amd64" "$1"/{kubeadm,kubelet,kubectl}
  ln -s amd64 "$folder/arm64"
}

cd "$layer"
install -D -t root/usr/local/bin "$kubernetes"/{kubeadm,kubelet,kubectl}
[[ -z $next ]] || add_to_mirror "$next"
mkdir -p containerd scratch/{upper,work,machine,node}

copy_from_host "$node" /usr/local/bin/node
for program in dash bash gzip nsenter; do copy_from_host "$(command -v "$program")" "/bin/$program"; done
copy_from_host "$(command -v perl)" /usr/bin/perl
ln -s dash scratch/node/bin/sh

# Mount options cannot hold every character that a path can.
ln -s "$system/root" scratch/system
mount -t overlay overlay -o lowerdir=root:scratch/system,upperdir=scratch/upper,workdir=scratch/work,volatile scratch/machine
machine=scratch/machine
mkdir -p $machine/var/lib/containerd $machine/build/{kubernetes,next,node}
mount --bind containerd $machine/var/lib/containerd
mount --bind -o ro "$kubernetes" $machine/build/kubernetes
[[ -z $next ]] || mount --bind -o ro "$next" $machine/build/next
mount --bind scratch/node $machine/build/node
mount --rbind /dev $machine/dev
mount -t proc proc $machine/proc
mount -t tmpfs tmpfs $machine/run
cp "$here/build-containers.sh" "$coredns" $machine/build/
chroot $machine env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin bash /build/build-containers.sh "$node_image"
umount --lazy $machine
rm -rf --one-file-system scratch
