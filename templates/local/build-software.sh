#!/bin/bash
# Makes the quick layer of the machine image: Kubernetes' programs, and containerd's store with every image in it.
# Runs in mount and network namespaces of its own.
# Usage: build-software.sh FOLDER SYSTEM_FOLDER KUBERNETES_BIN NODE NODE_IMAGE
set -euo pipefail
layer=$1 system=$2 kubernetes=$3 node=$4 node_image=$5
here=$(dirname "$0")

# Libraries keep their paths, so each program finds them through the loader that it was built for.
copy_from_host() {
  local program=$1 target=$2 library
  install -D "$program" "scratch/node$target"
  for library in $(ldd "$program" | grep -o '/[^ ]*'); do
    [[ -e scratch/node$library ]] || install -D "$library" "scratch/node$library"
    # Debian's own build of Node keeps some of its JavaScript outside the program.
    [[ $library != */libnode.so* ]] || copy_node_builtins "$library"
  done
}

copy_node_builtins() {
  local file
  for file in $(grep -aoE '/usr/share/nodejs/[[:alnum:]_./-]+\.[cm]?js' "$1" | sort -u); do
    [[ ! -f $file ]] || install -D -m 644 "$file" "scratch/node$file"
  done
}

cd "$layer"
install -D -t root/usr/local/bin "$kubernetes"/{kubeadm,kubelet,kubectl}
mkdir -p containerd scratch/{upper,work,machine,node}

copy_from_host "$node" /usr/local/bin/node
for program in dash bash gzip nsenter; do copy_from_host "$(command -v "$program")" "/bin/$program"; done
ln -s dash scratch/node/bin/sh

# Mount options cannot hold every character that a path can.
ln -s "$system/root" scratch/system
mount -t overlay overlay -o lowerdir=root:scratch/system,upperdir=scratch/upper,workdir=scratch/work,volatile scratch/machine
machine=scratch/machine
mkdir -p $machine/var/lib/containerd $machine/build/{kubernetes,node}
mount --bind containerd $machine/var/lib/containerd
mount --bind -o ro "$kubernetes" $machine/build/kubernetes
mount --bind scratch/node $machine/build/node
mount --rbind /dev $machine/dev
mount -t proc proc $machine/proc
mount -t tmpfs tmpfs $machine/run
cp "$here/build-containers.sh" $machine/build/
chroot $machine env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin bash /build/build-containers.sh "$node_image"
umount --lazy $machine
rm -rf --one-file-system scratch
