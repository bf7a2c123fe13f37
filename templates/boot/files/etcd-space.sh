#!/bin/bash
# At its quota etcd refuses writes until it is told to go on. The API server cannot compact it, since that takes a write.
set -euo pipefail
pki=/etc/kubernetes/pki/etcd

ask() {
  curl --silent --fail --noproxy '*' --max-time 300 --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt \
    --key $pki/healthcheck-client.key --data "$2" "https://127.0.0.1:2379/v3/$1"
}

alarms=$(ask maintenance/alarm '{}' | jq -c '.alarms[]? | select(.alarm == "NOSPACE") | .action = "DEACTIVATE"')
[[ -n $alarms ]] || exit 0
# Another master may have compacted already.
ask kv/compaction "$(ask maintenance/status '{}' | jq '{revision: .header.revision, physical: true}')" >/dev/null || true
ask maintenance/defragment '{}' >/dev/null
# A member that is still full raises its alarm again.
for alarm in $alarms; do ask maintenance/alarm "$alarm" >/dev/null; done
echo 'kube-up: etcd was full, and has dropped its history'
