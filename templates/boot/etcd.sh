# shellcheck shell=bash
# How a later master gets the cluster's keys, and a member of its etcd.

# The CLI connects with an operator's certificate. It knows this machine by ours, whose name only a holder of the
# launch's token can make. So no key is ever in user-data.
receive_keys() {
  local folder=$DATA/incoming proof name content
  rm -rf $folder $DATA/keys
  put receive.sh $folder/receive 700
  printf '%s\n' "$CLIENT_CA" >$folder/operators
  openssl genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out $folder/key
  proof=$({ openssl pkey -in $folder/key -pubout -outform DER && printf %s "$TOKEN_SECRET"; } | sha256sum)
  openssl req -x509 -key $folder/key -subj "/CN=${proof%% *}" -out $folder/cert
  systemd-run --quiet --unit kube-up-receive --working-directory $folder --property StandardError=null \
    socat -t 60 OPENSSL-LISTEN:6443,reuseaddr,fork,key=key,cert=cert,cafile=operators,verify,commonname=kube-up-operator EXEC:./receive
  say "waiting for the cluster's keys"
  retry "$PATIENCE_SECONDS" "getting the cluster's keys" test -f $folder/received
  systemctl stop kube-up-receive
  head -n 1 $folder/received | jq -r 'to_entries[] | "\(.key) \(.value | @base64)"' | while read -r name content; do
    base64 -d <<<"$content" | install -D -m 600 /dev/stdin "$DATA/keys/$name"
  done
  sync --file-system $DATA
}

# The bump makes every watch that knew a later revision list again.
restore_snapshot() {
  tail -n +2 $DATA/incoming/received | gunzip >$DATA/incoming/snapshot
  etcdutl snapshot restore $DATA/incoming/snapshot --data-dir $DATA/incoming/etcd --bump-revision 1000000000 --mark-compacted \
    --name "$INSTANCE_ID" --initial-cluster "$INSTANCE_ID=$PEER_URL" --initial-advertise-peer-urls "$PEER_URL" \
    --initial-cluster-token "$INSTANCE_ID" 2>&1 | tail -n 3 || fail 'etcd did not take the snapshot'
  rm -r $DATA/etcd
  mv $DATA/incoming/etcd $DATA/etcd
}

# ask_etcd METHOD JSON: leaves the first answer of any member in REPLY.
ask_etcd() {
  local address
  for address in $MASTER_ADDRESSES; do
    REPLY=$(curl --silent --fail --noproxy '*' --connect-timeout 2 --max-time 15 --cacert $PKI/etcd/ca.crt \
      --cert $PKI/etcd/healthcheck-client.crt --key $PKI/etcd/healthcheck-client.key \
      --data "$2" "https://$address:2379/v3/cluster/member/$1") && return
  done
  return 1
}

# on_own_member METHOD CONDITION: calls it for the member with this address, if there is such a one.
on_own_member() {
  ask_etcd list '{"linearizable": true}' || return
  REPLY=$(jq -c --arg url "$PEER_URL" ".members[] | select(.peerURLs == [\$url] and $2) | {ID}" <<<"$REPLY")
  [[ -z $REPLY ]] || ask_etcd "$1" "$REPLY"
}

# The former master's member goes first, since a fourth would raise the quorum. A learner does not count towards it,
# and etcd takes one at a time.
try_add_member() {
  on_own_member remove true && ask_etcd add "{\"peerURLs\": [\"$PEER_URL\"], \"isLearner\": true}"
}

add_member() {
  local members
  retry 900 'joining etcd, which needs most of its members' try_add_member
  members=$(jq -r --arg own "$INSTANCE_ID" '[.members[] | "\(.name // $own)=\(.peerURLs[0])"] | join(",")' <<<"$REPLY")
  sed -i -E "s|^( *- --initial-cluster)=.*|\1=$members\n\1-state=existing|" $MANIFESTS/etcd.yaml
}

promote_member() { retry 900 'catching up with etcd' on_own_member promote .isLearner; }
