#!/bin/sh
# A CNI plugin that maps a pod's host ports, in one transaction. The stock portmap runs iptables 19 times for a port.
mark="-m comment --comment kube-up-$CNI_CONTAINERID"

fail() {
  jq -n --arg why "$1" '{cniVersion: "1.0.0", code: 11, msg: "cannot change the host ports", details: $why}'
  exit 1
}

commit() {
  why=$(printf '*nat\n%s\nCOMMIT\n' "$1" | iptables-restore --wait --noflush 2>&1) || fail "$why"
}

case $CNI_COMMAND in
VERSION) echo '{"cniVersion":"1.0.0","supportedVersions":["1.0.0"]}' ;;
DEL)
  grep -qi '"hostport"' || exit 0
  # A DEL may be repeated when the port is another pod's, so rules are found by their mark.
  rules=$(iptables --wait -t nat -S 2>&1) || fail "$rules"
  rules=$(printf %s "$rules" | sed -n "/ $mark /s/^-A/-D/p")
  [ -z "$rules" ] || commit "$rules"
  ;;
ADD)
  result='' link='' udp=''
  # Runtimes differ in the case of these keys, and Kubernetes lets any text be a hostIP.
  plan=$(jq -r --arg mark "$mark" '
    (.prevResult.ips[0].address | split("/")[0]) as $ip
    | [.runtimeConfig.portMappings[]? | with_entries(.key |= ascii_downcase)
       | select(.hostip // "" | test("\\A([0-9]+(\\.[0-9]+){3})?\\z"))] as $ports
    | ([$ports[] | (if (.hostip // "") | IN("", "0.0.0.0") then "" else "-d \(.hostip)" end) as $at
       | "-A \("PREROUTING", "OUTPUT") \($at) -p \(.protocol) --dport \(.hostport) -m addrtype --dst-type LOCAL \($mark)"
         + " -j DNAT --to-destination \($ip):\(.containerport)"]
      + [select($ports != []) | "-A POSTROUTING -s \($ip),127.0.0.1 -d \($ip) \($mark) -j MASQUERADE"]) as $rules
    | @sh "result=\(.prevResult | tojson) rules=\($rules | join("\n")) link=\(.prevResult.interfaces[0].name)",
      @sh "udp=\([$ports[] | select(.protocol == "udp").hostport | tostring] | join(" "))"
  ') || fail 'its configuration has no address'
  eval "$plan"
  if [ -n "$rules" ]; then
    # With the masquerading, this lets the node itself dial the port on its loopback.
    echo 1 >"/proc/sys/net/ipv4/conf/$link/route_localnet" || fail "there is no link $link"
    commit "$rules"
    # A player who was already sending to the port would go on being sent where it led before. Finding none exits 1.
    for port in $udp; do conntrack -D -f ipv4 -p udp --dport "$port" >/dev/null 2>&1; done
  fi
  printf '%s\n' "$result"
  ;;
esac
exit 0
