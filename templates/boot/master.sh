# shellcheck shell=bash
# Makes the cluster, or becomes a master of the one that there is.

FOUND_ETCD=DirAvailable--var-lib-etcd,FileAvailable--etc-kubernetes-manifests-etcd.yaml

kubeadm_configuration() {
  local document GATE_ARGUMENT='' PROXY_GATES=''
  # 1.33 needs this gate for pods to ask their own node's resolver. An upgrade keeps it, and 1.37 still knows it.
  if [[ $KUBERNETES_VERSION == v1.33.* ]]; then
    GATE_ARGUMENT='- { name: feature-gates, value: PreferSameTrafficDistribution=true }'
    PROXY_GATES='featureGates: { PreferSameTrafficDistribution: true }'
  fi
  FENCE_ARGUMENT=
  [[ ! -f $PKI/fence.yaml ]] || FENCE_ARGUMENT="- { name: authorization-config, value: $PKI/fence.yaml }"
  for document in init cluster kubelet kube-proxy; do
    echo ---
    render "kubeadm-$document.yaml"
    [[ ! -f /etc/kube-up/overrides/$document.yaml ]] || cat "/etc/kube-up/overrides/$document.yaml"
  done
}

replace_corefile() {
  admin -n kube-system patch configmap coredns -p "$(jq -Rs '{data: {Corefile: .}}' "$1")"
}

create_join_token() {
  TOKEN_EXPIRY=$(date -u -d "+$TOKEN_SECONDS seconds" +%FT%TZ)
  render join-token.yaml | admin apply --server-side -f - >/dev/null
}

create_cluster() {
  kubeadm_configuration >$CONFIG
  kubeadm init phase certs ca --config $CONFIG
  # The operators' CA goes in a bundle of its own: a second certificate in ca.crt breaks the signer.
  printf '%s\n' "$CLIENT_CA" | cat $PKI/ca.crt - >$PKI/client-ca.crt
  kubeadm init --config $CONFIG --skip-token-print --skip-phases show-join-command || fail 'kubeadm init did not finish'
  [[ -z $MASTER_ADDRESSES ]] || save_keys

  # The CLI approves each machine that it launched. Only once that is so may the token exist.
  retry 60 'turning off automatic approval' admin delete clusterrolebinding kubeadm:node-autoapprove-bootstrap --ignore-not-found
  [[ ! -f /etc/kube-up/overrides/Corefile ]] || retry 60 'setting the Corefile' replace_corefile /etc/kube-up/overrides/Corefile
  retry 60 'creating the join token' create_join_token
}

# kubeadm makes this machine's certificates and programs around the keys and the data, and leaves the cluster as it is.
serve_cluster() {
  local source=disk
  PEER_URL=https://$PRIVATE_IP:2380
  compgen -G "$DATA/etcd/member/wal/*.wal" >/dev/null || source=$START
  [[ $source != fail ]] || fail "the data disk holds no cluster"
  [[ $source == disk ]] || receive_keys
  [[ $(<$DATA/keys/client-ca.crt) == *"$CLIENT_CA"* ]] || fail "the data disk is another cluster's"
  mkdir -p $PKI
  cp -a $DATA/keys/. $PKI
  kubeadm_configuration >$CONFIG
  kubeadm init phase certs all --config $CONFIG
  kubeadm init phase etcd local --config $CONFIG
  # The images come first, so that a new member starts at once.
  kubeadm init phase preflight --config $CONFIG --ignore-preflight-errors "$FOUND_ETCD"
  [[ $source != restore ]] || restore_snapshot
  [[ $source != join ]] || { rm -rf $DATA/etcd/member && add_member; }
  rm -rf $DATA/incoming
  [[ $START != join ]] || promote_member &
  kubeadm init --config $CONFIG --skip-token-print \
    --skip-phases preflight,etcd,upload-config/kubelet,bootstrap-token,addon,show-join-command || fail 'kubeadm init did not finish'
  wait $!
  retry 60 'letting the API server reach the kubelets' let_api_server_reach_kubelets
  # Until 1.34 a skipped phase notes this on the Node, and kubeadm upgrades no master that lacks it.
  [[ $KUBERNETES_VERSION != v1.33.* ]] || retry 60 "noting the runtime's socket" admin annotate --overwrite node "$INSTANCE_ID" \
    kubeadm.alpha.kubernetes.io/cri-socket=unix:///run/containerd/containerd.sock
}

start_kubernetes() {
  if [[ -n $MASTER_ADDRESSES ]]; then
    mount_data_disk "$([[ $START == fail ]] || echo true)"
    install -d -m 700 $DATA/etcd
    rm -df /var/lib/etcd
    link_etcd
  fi
  # Before kubeadm, which needs to write: a disk or a snapshot may hold an etcd that is full.
  put etcd-space.sh /usr/local/sbin/kube-up-etcd-space 755
  put kube-up-etcd-space.service /etc/systemd/system/kube-up-etcd-space.service
  systemctl enable --quiet --now --no-reload kube-up-etcd-space
  if [[ $START == create ]]; then create_cluster; else serve_cluster; fi

  put certificates.sh /usr/local/sbin/kube-up-certificates 755
  put kube-up-certificates.service /etc/systemd/system/kube-up-certificates.service
  put kube-up-certificates.timer /etc/systemd/system/kube-up-certificates.timer
  systemctl enable --quiet --now kube-up-certificates.timer
  kube-up-certificates
}
