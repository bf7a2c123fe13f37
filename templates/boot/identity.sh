# shellcheck shell=bash
# Who this machine is, from the metadata service.

# Leaves the body in REPLY. Anything but a 200 is an error page, never a value.
ask_metadata() {
  local path=$1
  shift
  REPLY=$(curl --silent --noproxy '*' --max-time 5 --write-out '\n%{http_code}' "$@" "$METADATA_ENDPOINT/latest/$path" || true)
  [[ ${REPLY##*$'\n'} == 200 ]] || {
    say "the metadata service answered ${REPLY##*$'\n'} for $path"
    return 1
  }
  REPLY=${REPLY%$'\n'*}
}

try_metadata() {
  ask_metadata api/token --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 60' &&
    ask_metadata "meta-data/$1" --header @- <<<"X-aws-ec2-metadata-token: $REPLY"
}

# read_metadata NAME PATTERN
read_metadata() {
  retry 60 "reading $1 from the metadata service" try_metadata "$1"
  [[ $REPLY =~ $2 ]] || fail "the metadata service gave a $1 that is not one"
}

address_number() {
  local a b c d
  IFS=. read -r a b c d <<<"${1%/*}"
  echo $((a << 24 | b << 16 | c << 8 | d))
}

# Host number n of the node range owns the n-th /24 of the pod range. The CLI does the same sum for the route.
pod_cidr_of() {
  local first=$(($(address_number "$POD_CIDR") + ($(address_number "$1") - $(address_number "$NODE_CIDR")) * 256))
  echo "$((first >> 24)).$((first >> 16 & 255)).$((first >> 8 & 255)).0/24"
}

learn_identity() {
  read_metadata instance-id '^i-[0-9a-f]+$'
  INSTANCE_ID=$REPLY
  read_metadata local-ipv4 '^[0-9]+(\.[0-9]+){3}$'
  PRIVATE_IP=$REPLY
  NODE_POD_CIDR=$(pod_cidr_of "$PRIVATE_IP")
  say "$INSTANCE_ID is at $PRIVATE_IP and owns $NODE_POD_CIDR"
}
