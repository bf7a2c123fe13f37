# shellcheck shell=bash
# Moves this member of etcd to a later patch release, from which its next minor can start.

# etcd_serves IMAGE
etcd_serves() {
  local pki=$PKI/etcd running
  running=$(ask --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key https://127.0.0.1:2379/version | jq -r .etcdserver) &&
    [[ $1 == *":$running-"* ]] && ask https://127.0.0.1:6443/readyz >/dev/null
}

# run_etcd IMAGE
run_etcd() {
  local was
  was=$(image_of etcd)
  sed -E "s|^( *image:).*|\1 $1|" "$MANIFESTS/etcd.yaml" | put_manifest etcd
  [[ $was == "$1" ]] || stop_api_server
  (retry "$START_SECONDS" "starting $1" etcd_serves "$1")
}

work() {
  local old
  old=$(image_of etcd)
  pull_image "$ETCD_IMAGE"
  run_etcd "$ETCD_IMAGE" && return
  run_etcd "$old"
  fail "$ETCD_IMAGE did not serve, so this master runs $old again"
}

run_detached
