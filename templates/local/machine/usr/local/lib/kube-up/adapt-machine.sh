#!/bin/bash
set -euo pipefail

ln -sf /dev/null /dev/kmsg
mount --make-rshared /

# The kubelet wants these values. They are the host's to set, so it is shown private files in their place.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  file=/run/kube-up-sysctl/${setting%=*}
  install -D -m 644 /dev/stdin "$file" <<<"${setting#*=}"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
