# shellcheck shell=bash
# Makes the cluster.

kubeadm_configuration() {
  local document
  for document in init cluster kubelet kube-proxy; do
    echo ---
    render "kubeadm-$document.yaml"
    [[ ! -f /etc/kube-up/overrides/$document.yaml ]] || cat "/etc/kube-up/overrides/$document.yaml"
  done
}

admin() { kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 30s "$@"; }

replace_corefile() {
  admin -n kube-system patch configmap coredns -p "$(jq -Rs '{data: {Corefile: .}}' "$1")"
}

create_join_token() {
  TOKEN_EXPIRY=$(date -u -d "+$TOKEN_SECONDS seconds" +%FT%TZ)
  render join-token.yaml | admin apply --server-side -f - >/dev/null
}

start_kubernetes() {
  local config=/etc/kube-up/kubeadm.yaml pki=/etc/kubernetes/pki
  kubeadm_configuration >"$config"
  kubeadm init phase certs ca --config "$config"
  # The operators' CA goes in a bundle of its own: a second certificate in ca.crt breaks the signer.
  printf '%s\n' "$CLIENT_CA" | cat "$pki/ca.crt" - >"$pki/client-ca.crt"
  kubeadm init --config "$config" --skip-token-print --skip-phases show-join-command || fail 'kubeadm init did not finish'

  # The CLI approves each machine that it launched. Only once that is so may the token exist.
  retry 60 'turning off automatic approval' admin delete clusterrolebinding kubeadm:node-autoapprove-bootstrap --ignore-not-found
  [[ ! -f /etc/kube-up/overrides/Corefile ]] || retry 60 'setting the Corefile' replace_corefile /etc/kube-up/overrides/Corefile
  retry 60 'creating the join token' create_join_token

  put certificates.sh /usr/local/sbin/kube-up-certificates 755
  put kube-up-certificates.service /etc/systemd/system/kube-up-certificates.service
  put kube-up-certificates.timer /etc/systemd/system/kube-up-certificates.timer
  systemctl enable --quiet --now kube-up-certificates.timer
  kube-up-certificates
}
