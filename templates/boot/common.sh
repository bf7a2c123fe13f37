# shellcheck shell=bash
# What every part of the boot script uses. The CLI puts the cluster's settings and `template` above this.

say() { printf 'kube-up: %s\n' "$*"; }

# The CLI looks for this line in the console log.
fail() {
  say "boot failed: $*" >&2
  trap - ERR
  exit 1
}

# retry SECONDS SUBJECT COMMAND...
retry() {
  local within=$1 subject=$2 deadline=$((SECONDS + $1))
  shift 2
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up after ${within}s on $subject"
    sleep 1
  done
}

# Prints a template with each @NAME@ replaced by that variable. One pass, so a value is never read as a template.
render() {
  local rest name
  rest=$(template "$1")
  while [[ $rest =~ @([A-Z_]+)@ ]]; do
    name=${BASH_REMATCH[1]}
    printf '%s%s' "${rest%%"@$name@"*}" "${!name}"
    rest=${rest#*"@$name@"}
  done
  printf '%s\n' "$rest"
}

# put TEMPLATE PATH [MODE]
put() {
  render "$1" | install -D -m "${3:-644}" /dev/stdin "$2"
}
