# shellcheck shell=bash
# Gets the new programs and images, and runs kubeadm's checks. It answers with etcd's image, and with the next one.

work() {
  stage_programs
  kubeadm upgrade apply phase preflight --config "$STAGE/upgrade.json" --yes || fail "kubeadm's checks did not pass"
  retry 60 'letting the API server reach the kubelets' let_api_server_reach_kubelets
  echo "$(image_of etcd) $(wanted_image etcd)" >"$RUN_FOLDER/answer"
}

run_detached
