#!/bin/sh
# A CNI plugin that records each game's pod and holds it until the agent serves the SDK there. It comes before
# kube-up-ports: a pod that vanished while it was held would otherwise take the players of the next game on its port.
# A node keeps the plugin that it booted with, so every later agent must accept this record and this request.
folder=${KUBE_UP_AGENT_FOLDER:-/run/kube-up/agent}
record=$folder/pods/$CNI_CONTAINERID.json

tell_agent() {
  curl --silent --show-error --noproxy '*' --unix-socket "$folder/agent.sock" "$@" "http://localhost/v1/pods/$CNI_CONTAINERID"
}

fail() {
  rm -f "$record"
  jq -n --arg why "$1" '{cniVersion: "1.0.0", code: 11, msg: "the kube-up agent does not serve this pod yet", details: $why}'
  exit 1
}

case $CNI_COMMAND in
VERSION) echo '{"cniVersion":"1.0.0","supportedVersions":["1.0.0"]}' ;;
DEL)
  if [ -e "$record" ]; then
    rm -f "$record"
    tell_agent --max-time 2 --request DELETE >/dev/null 2>&1
  fi
  ;;
ADD)
  plan=$(jq -r '
    [.prevResult.ips[]?.address] as $ips
    | @sh "result=\(.prevResult | tojson) pod=",
      (.runtimeConfig["io.kubernetes.cri.pod-annotations"] // {}
      | select(has("kube-up.dev/sdk-ports"))
      | {version: 1, netns: env.CNI_NETNS, args: env.CNI_ARGS, $ips, annotations: with_entries(select(.key | startswith("kube-up.dev/")))}
      | @sh "pod=\(tojson)")
  ') || fail 'its configuration is not JSON'
  eval "$plan"
  if [ -n "$pod" ]; then
    umask 077
    [ -d "$folder/pods" ] || mkdir -p "$folder/pods"
    { printf %s "$pod" >"$record.tmp" && mv "$record.tmp" "$record"; } || fail "cannot write $record"
    deadline=$(($(date +%s) + ${KUBE_UP_AGENT_WAIT:-30}))
    until why=$(tell_agent --max-time 25 --fail-with-body --request PUT 2>&1); do
      [ "$(date +%s)" -lt "$deadline" ] || fail "$why"
      sleep 0.2
    done
  fi
  printf '%s\n' "$result"
  ;;
esac
exit 0
