# shellcheck shell=bash
# Upgrades this master's control plane, and then its kubelet. Whichever does not serve is put back as it was.

PROGRAMS=(kube-apiserver kube-controller-manager kube-scheduler)
KUBELET_FILES=(/usr/local/bin/kubelet /var/lib/kubelet/{config.yaml,kubeadm-flags.env})
# It is there from the first change to the last, so also after a reboot in between.
BEFORE=$STAGE/before

version_of() { image_of "$1" | sed 's/.*://'; }

# serves VERSION. kubeadm takes a program that keeps crashing for one that runs.
serves() {
  [[ $(ask https://127.0.0.1:6443/version | jq -r .gitVersion) == "$1" ]] &&
    ask https://127.0.0.1:6443/readyz >/dev/null && ask https://127.0.0.1:10257/healthz >/dev/null && ask https://127.0.0.1:10259/healthz >/dev/null
}

# A kubelet of another minor may start the control plane's pods anew. Only the kubelet itself knows at once that it will.
kubelet_serves() {
  local client=$PKI/apiserver-kubelet-client
  local seen='{.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}'
  local static='.items[] | select(.metadata.labels.tier == "control-plane")'
  [[ "Kubernetes $(admin get node "$NODE" -o "jsonpath=$seen" 2>/dev/null)" == "$(kubelet --version) True" ]] &&
    ask --cert $client.crt --key $client.key https://127.0.0.1:10250/pods |
    jq -e "[$static | any(.status.conditions[]?; .type == \"Ready\" and .status == \"True\")] | length >= 4 and all" >/dev/null
}

# share_config VERSION. kubeadm upgrades by the cluster's one copy, which is that of whichever master booted last.
# The slash makes it back up etcd's data, and not the link that leads there.
share_config() {
  own_config "$1" >"$STAGE/own.yaml" &&
    kubeadm config migrate --old-config "$STAGE/own.yaml" | sed 's|dataDir: /var/lib/etcd$|&/|' >"$STAGE/shared.yaml" &&
    kubeadm init phase upload-config kubeadm --config "$STAGE/shared.yaml"
}

keep_old_files() {
  [[ ! -d $BEFORE ]] || return 0
  rm -rf "$BEFORE.part"
  mkdir "$BEFORE.part"
  cp -a "$MANIFESTS"/kube-*.yaml "${KUBELET_FILES[@]}" "$BEFORE.part"
  sync --file-system "$STAGE"
  mv "$BEFORE.part" "$BEFORE"
}

# put_file FROM TO, where TO may be running.
put_file() { cp -a "$1" "$2.part" && mv "$2.part" "$2"; }

restore_kubelet_files() {
  local path
  for path in "${KUBELET_FILES[@]}"; do put_file "$BEFORE/${path##*/}" "$path"; done
}

# The last words of each new program that has stopped, while the kubelet still keeps them.
show_failures() {
  local program log
  for program in "${PROGRAMS[@]}"; do
    ! pgrep --exact "${program:0:15}" >/dev/null || continue
    log=$(find /var/log/pods/kube-system_"$program"-* -name '*.log' -printf '%T@ %p\n' 2>/dev/null | sort -n | tail -n 1) || true
    say "$program is not running"
    [[ -z $log ]] || tail -n 3 "${log#* }" | cut -c -300
  done
}

has_image() { [[ $(image_of "$1" 2>/dev/null) == "$2" ]]; }

# hold_manager KUBEADM_PID. With no election, the controller manager would outlast the API server's absence, and then take
# every node for silent, which empties every Service. The next one gives each node its whole grace period.
hold_manager() {
  local image manager
  grep -q -e --leader-elect=false "$MANIFESTS/kube-controller-manager.yaml" || return 0
  manager=$(pgrep --oldest --exact kube-controller) || return 0
  image=$(image_of kube-controller-manager)
  kill -STOP "$manager"
  while kill -0 "$1" 2>/dev/null && has_image kube-controller-manager "$image"; do sleep 0.2; done
  kill -KILL "$manager" 2>/dev/null || true
}

# The bootstrap-token phase would turn automatic approval back on. The add-ons wait for the last master.
run_kubeadm() {
  local etcd api command=(node --skip-phases 'preflight,addon')
  [[ $IS_FIRST != true ]] || command=(apply --yes --skip-phases 'preflight,bootstrap-token,addon')
  etcd=$(image_of etcd)
  api=$(image_of kube-apiserver)
  kubeadm upgrade "${command[@]}" --config "$STAGE/upgrade.json" &
  while kill -0 $! 2>/dev/null && has_image etcd "$etcd" && has_image kube-apiserver "$api"; do sleep 0.2; done
  has_image etcd "$etcd" || stop_api_server
  hold_manager $!
  wait $!
}

# etcd stays as kubeadm left it: an old API server can use a new etcd, whose data an old etcd cannot open.
upgrade_control_plane() {
  local program old
  old=$(MANIFESTS=$BEFORE version_of kube-apiserver)
  retry 60 "storing kubeadm's configuration" share_config "$([[ $IS_FIRST == true ]] && echo "$old" || echo "$KUBERNETES_VERSION")"
  run_kubeadm && (retry "$START_SECONDS" 'starting the new control plane' serves "$KUBERNETES_VERSION") && return

  show_failures
  for program in "${PROGRAMS[@]}"; do put_manifest "$program" <"$BEFORE/$program.yaml"; done
  restore_kubelet_files
  retry "$START_SECONDS" "going back to $old" serves "$old"
  [[ $IS_FIRST != true ]] || retry 60 "storing kubeadm's configuration" share_config "$old" >/dev/null
  rm -r "$BEFORE"
  fail "$KUBERNETES_VERSION did not serve, so this master runs $old again"
}

restart_kubelet() {
  systemctl restart kubelet
  (retry "$START_SECONDS" 'starting the kubelet' kubelet_serves)
}

upgrade_kubelet() {
  put_file "$STAGE/kubelet" /usr/local/bin/kubelet
  restart_kubelet && return

  journalctl --unit kubelet --lines 5 --output cat --no-pager | cut -c -300
  restore_kubelet_files
  restart_kubelet
  rm -r "$BEFORE"
  fail "the new kubelet did not serve, so this master runs the control plane of $KUBERNETES_VERSION with its old kubelet"
}

work() {
  if [[ ! -d $BEFORE && $(kubelet --version) == *" $KUBERNETES_VERSION" ]] && serves "$KUBERNETES_VERSION"; then
    say "this master runs $KUBERNETES_VERSION already"
  else
    stage_programs
    keep_old_files
    upgrade_control_plane
    upgrade_kubelet
    put_file "$STAGE/kubeadm" /usr/local/bin/kubeadm
    put_file "$STAGE/kubectl" /usr/local/bin/kubectl
    own_config "$KUBERNETES_VERSION" >"$CONFIG.part"
    mv "$CONFIG.part" "$CONFIG"
    sync --file-system /usr/local/bin
    say "this master runs $KUBERNETES_VERSION"
  fi
  # kubeadm's copies hold etcd's data, which belongs on the data disk alone.
  rm -rf "${STAGE%/*}" /etc/kubernetes/tmp/kubeadm-*
}

run_detached
