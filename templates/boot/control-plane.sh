# shellcheck shell=bash
# What a master's boot shares with the scripts that run on it later.

CONFIG=/etc/kube-up/kubeadm.yaml
MANIFESTS=/etc/kubernetes/manifests
PKI=/etc/kubernetes/pki

admin() { kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 10s "$@"; }

# image_of PROGRAM
image_of() { awk '$1 == "image:" { print $2 }' "$MANIFESTS/$1.yaml"; }

# pull_image IMAGE
pull_image() {
  [[ $(ctr --namespace k8s.io images list --quiet "name==$1") ]] || retry 300 "pulling $1" ctr --namespace k8s.io images pull "$1" >/dev/null
}

# From the patch releases of May 2026, an API server with a new certificate reads logs only by this binding, which a
# cluster made before them lacks. kubeadm makes it in the phase that also turns on automatic approval, which we skip.
let_api_server_reach_kubelets() {
  admin create clusterrolebinding kubeadm:apiserver-kubelet-client --clusterrole system:kubelet-api-admin \
    --user kube-apiserver-kubelet-client --dry-run=client -o json | admin apply --server-side --force-conflicts -f -
}
