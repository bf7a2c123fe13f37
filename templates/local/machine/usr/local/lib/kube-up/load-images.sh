#!/bin/bash
# Loads each archive that this machine has not yet loaded, oldest first.
set -euo pipefail
shopt -s nullglob

mkdir -p /var/lib/kube-up/loaded
exec 9</var/lib/kube-up/loaded
flock 9
for archive in /var/lib/kube-up/images/*.tar; do
  mark=/var/lib/kube-up/loaded/${archive##*/}
  [[ ! -e $mark ]] || continue
  gzip --decompress --stdout --force "$archive" | ctr --namespace k8s.io images import -
  touch "$mark"
done
