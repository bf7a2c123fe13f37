# shellcheck shell=bash
# What every script that runs on a master shares, beside the parts of its boot.

# shellcheck source=/dev/null
[[ ! -f /etc/kube-up/machine.env ]] || source /etc/kube-up/machine.env

# The boot script's would put a failed boot on the console.
fail() {
  say "$*" >&2
  exit 1
}

# put_manifest NAME, from stdin. The kubelet would read a temporary file in that folder as another pod.
put_manifest() {
  install -m 600 /dev/stdin /etc/kubernetes/next-manifest
  mv /etc/kubernetes/next-manifest "$MANIFESTS/$1.yaml"
}
