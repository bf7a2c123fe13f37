# shellcheck shell=bash
# What the steps of an upgrade share. Each defines `work`, and ends with `run_detached`.
# shellcheck disable=SC2034

STAGE=/var/lib/kube-up/upgrade/$KUBERNETES_VERSION
# How long a new program gets to serve, before the old one is put back.
START_SECONDS=180

ask() { curl --silent --fail --insecure --noproxy '*' --max-time 5 "$@"; }

# wanted_image NAME: what the kubeadm on the PATH would run.
wanted_image() {
  own_config "$KUBERNETES_VERSION" | kubeadm config images list --config /dev/stdin 2>/dev/null | grep "/$1:"
}

# own_config VERSION: this master's configuration of kubeadm, as it should be now.
own_config() {
  local elects=true
  # share-keys.sh turns elections on in the manifests alone.
  ! grep -q -e --leader-elect=false $MANIFESTS/kube-scheduler.yaml || elects=false
  sed -E "s/^(kubernetesVersion:).*/\1 $1/; s/(name: leader-elect, value: )'[a-z]*'/\1'$elects'/" $CONFIG
}

# For when etcd restarts. The API server would hang with all its clients, and its watches would keep etcd from stopping.
# The kubelet starts it again.
stop_api_server() { pkill --signal KILL --exact kube-apiserver || true; }

# Downloads the new programs, and from then on uses the new kubeadm. Nothing that runs is changed.
stage_programs() {
  local program sum patches
  for program in kubeadm kubelet kubectl; do
    sum=${program^^}_SUM
    download "$STAGE/$program" https://dl.k8s.io "release/$KUBERNETES_VERSION/bin/linux/$ARCH/$program" "${!sum}"
  done
  kubeadm() { timeout 15m "$STAGE/kubeadm" "$@"; }

  patches=$(awk '$1 == "directory:" { print $2 }' $CONFIG)
  # The timer renews all certificates together. kubeadm would renew some, and the timer would then miss the rest.
  # The Job that kubeadm tries as a check may find no room on a busy cluster.
  jq -n --arg version "$KUBERNETES_VERSION" --arg patches "$patches" --arg seconds $START_SECONDS \
    --arg old "$(image_of etcd)" --arg new "$(wanted_image etcd)" '
    ({certificateRenewal: false, etcdUpgrade: ($old != $new), imagePullSerial: false, ignorePreflightErrors: ["CreateJob"]}
      + if $patches == "" then {} else {patches: {directory: $patches}} end) as $both
    | {apiVersion: "kubeadm.k8s.io/v1beta4", kind: "UpgradeConfiguration", timeouts: {upgradeManifests: "\($seconds)s"},
       apply: ($both + {kubernetesVersion: $version}), node: $both}' >"$STAGE/upgrade.json"
}

# In a unit of its own, so that it outlives this pod, and under a lock, so that a second run waits for the first.
run_detached() {
  local status=0
  if [[ -n ${RUN_FOLDER:-} ]]; then
    exec 9>/run/kube-up-upgrade.lock
    flock 9
    work 2>&1 | tee "$RUN_FOLDER/log"
    return
  fi
  RUN_FOLDER=$(mktemp --directory /run/kube-up-upgrade.XXXXXX)
  printf '%s\n' "$BASH_EXECUTION_STRING" >"$RUN_FOLDER/script"
  systemd-run --quiet --collect --service-type oneshot --property StandardOutput=journal+console \
    --setenv HOME=/root --setenv PATH --setenv "RUN_FOLDER=$RUN_FOLDER" bash "$RUN_FOLDER/script" 2>"$RUN_FOLDER/error" || status=$?
  cat "$RUN_FOLDER/log" >&2 || cat "$RUN_FOLDER/error" >&2
  [[ ! -f $RUN_FOLDER/answer ]] || cat "$RUN_FOLDER/answer"
  rm -r "$RUN_FOLDER"
  return $status
}
