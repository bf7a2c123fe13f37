# shellcheck shell=bash
# What the master and the minions both need before kubeadm runs.

set_up_network() {
  MTU=$(ip -json address show | jq -e --arg ip "$PRIVATE_IP" 'first(.[] | select(any(.addr_info[]; .local == $ip))).mtu')
  echo "$METADATA_ENDPOINT" >/etc/kube-up/metadata-endpoint
  template cni-plugin.sh | install -D -m 755 /dev/stdin /usr/lib/cni/kube-up
  put cni-ports.sh /usr/lib/cni/kube-up-ports 755
  put cni.conflist /etc/cni/net.d/10-kube-up.conflist
  put veth.link /etc/systemd/network/10-kube-up-veth.link
  put masquerade.nft /etc/kube-up/masquerade.nft
  put kube-up-network.service /etc/systemd/system/kube-up-network.service
}

# Every program on the node reaches the masters through this, under one name.
set_up_balancer() {
  local address
  FIRST_MASTER=${MASTER_ADDRESSES%% *}
  put balancer.cfg /etc/haproxy/haproxy.cfg
  echo 1 >/etc/haproxy/first-state
  for address in $MASTER_ADDRESSES; do
    echo "  server $address $address:6443" >>/etc/haproxy/haproxy.cfg
    # In the format of haproxy's `show servers state`: down, with checks on.
    echo "0 api 0 $address $address 0 0 1 1 0 1 0 0 6 0 0 0 - 6443 -" >>/etc/haproxy/first-state
  done
  echo "https://$API_ENDPOINT" >/etc/kube-up/api-endpoint
  SERVICES+=(haproxy)
}

set_up_containerd() {
  PAUSE_IMAGE=$(kubeadm config images list --kubernetes-version "$KUBERNETES_VERSION" 2>/dev/null | grep /pause:)
  SYSTEMD_CGROUP=false
  [[ $CGROUP_DRIVER != systemd ]] || SYSTEMD_CGROUP=true
  put containerd.toml /etc/containerd/config.toml
  put containerd-limits.conf /etc/systemd/system/containerd.service.d/kube-up.conf
}

set_up_kubelet() {
  if [[ $PULLS_FROM_ECR == true ]]; then
    put ecr-provider.yaml /etc/kube-up/ecr-provider.yaml
    KUBELET_FLAGS+=' --image-credential-provider-config=/etc/kube-up/ecr-provider.yaml'
    KUBELET_FLAGS+=' --image-credential-provider-bin-dir=/usr/local/lib/kube-up'
  fi
  put kubelet.service /etc/systemd/system/kubelet.service
}

# Debian's image installs updates by itself. None of them may restart a game or cut it off.
guard_against_updates() {
  put updates-apt.conf /etc/apt/apt.conf.d/99kube-up
  put updates-needrestart.conf /etc/needrestart/conf.d/kube-up.conf
  put updates-networkd.conf /etc/systemd/networkd.conf.d/kube-up.conf
  put updates-nftables.conf /etc/systemd/system/nftables.service.d/kube-up.conf
}

prepare_node() {
  SERVICES=(containerd kube-up-network)
  guard_against_updates
  set_up_network
  [[ -z $MASTER_ADDRESSES ]] || set_up_balancer
  set_up_containerd
  set_up_kubelet
  mkdir -p /etc/kube-up/kubelet.d
  systemctl daemon-reload
  # haproxy also has an init script, for whose sake systemd would reload twice more.
  SYSTEMCTL_SKIP_SYSV=1 systemctl enable --quiet --no-reload "${SERVICES[@]}" kubelet
  systemctl restart "${SERVICES[@]}"
}

main() {
  trap 'fail "line $LINENO: $BASH_COMMAND"' ERR
  export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
  mkdir -p /etc/kube-up
  # A baked image may say how it differs from an EC2 machine.
  # shellcheck source=/dev/null
  [[ ! -f /etc/kube-up/machine.env ]] || source /etc/kube-up/machine.env
  : "${CGROUP_DRIVER:=systemd}" "${RESTRICT_OOM_SCORE_ADJ:=false}"
  METADATA_ENDPOINT=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  METADATA_ENDPOINT=${METADATA_ENDPOINT%/}

  install_software
  learn_identity
  prepare_node
  start_kubernetes
  say 'boot finished'
}
