# shellcheck shell=bash
# Joins the cluster. The master may still be booting.

kubeadm_configuration() {
  # The first minions launch before the master has made its CA. They trust the CA that the token has signed.
  CA_PINS="[$CLUSTER_CA_PIN]"
  CA_IS_UNKNOWN=false
  [[ -n $CLUSTER_CA_PIN ]] || CA_IS_UNKNOWN=true
  render kubeadm-join.yaml
}

try_join() {
  kubeadm join --config /run/kube-up-join.yaml && return
  kubeadm reset --force >/dev/null
  return 1
}

start_kubernetes() {
  kubeadm_configuration | install -m 600 /dev/stdin /run/kube-up-join.yaml
  say "joining the master at $MASTER_PRIVATE_IP"
  retry "$TOKEN_SECONDS" 'joining the cluster' try_join
  rm /run/kube-up-join.yaml
}
