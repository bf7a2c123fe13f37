# shellcheck shell=bash
# Installs only what the image lacks, so that a baked image boots fast.

PACKAGES=(containerd runc containernetworking-plugins iptables nftables iproute2 conntrack curl jq ca-certificates procps)

apt_install() {
  # Another apt may hold the lock on a first boot, and a mirror may be half updated.
  local apt=(apt-get -q -o DPkg::Lock::Timeout=120 -o Acquire::Retries=3)
  "${apt[@]}" update --error-on=any && DEBIAN_FRONTEND=noninteractive "${apt[@]}" install -y --no-install-recommends "$@"
}

install_packages() {
  local package known missing=()
  known=$(dpkg-query -W -f ' ${Package}=${db:Status-Status} ')
  for package in "${PACKAGES[@]}" $MORE_PACKAGES; do
    [[ $known == *" $package=installed "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  retry 300 "installing ${missing[*]}" apt_install "${missing[@]}"
}

# curl repeats a timeout or a busy server, but not a connection that breaks. A refusal (22) or a missing file (37) is final.
try_download() {
  curl --fail --silent --show-error --location --retry 5 --connect-timeout 15 --max-time 300 \
    --create-dirs --output "$1" "$2" && return
  (($? != 22 && $? != 37)) || fail "could not download $2"
  return 1
}

# download PATH ORIGIN URL_PATH SHA256
download() {
  local path=$1 url=${DOWNLOAD_MIRROR:-$2}/$3 expected=$4 actual
  [[ ! -x $path ]] || return 0
  say "downloading $url"
  retry 300 "downloading $url" try_download "$path.part" "$url"
  actual=$(sha256sum "$path.part")
  [[ ${actual%% *} == "$expected" ]] || fail "wrong checksum for $url: expected $expected, got ${actual%% *}"
  chmod 755 "$path.part"
  mv "$path.part" "$path"
}

# download_kubernetes PROGRAM SHA256
download_kubernetes() {
  download "/usr/local/bin/$1" https://dl.k8s.io "release/$KUBERNETES_VERSION/bin/linux/$ARCH/$1" "$2"
}

# check_minor PROGRAM VERSION
check_minor() {
  local found=${2##* } wanted=${KUBERNETES_VERSION%.*}
  [[ $found == "$wanted".* ]] || fail "the image has $1 ${found:-of no known version}, and the cluster needs $wanted. Use an image with that minor, or with none"
}

install_software() {
  local found
  install_packages
  download_kubernetes kubeadm "$KUBEADM_SUM"
  download_kubernetes kubelet "$KUBELET_SUM"
  download_kubernetes kubectl "$KUBECTL_SUM"
  if [[ $PULLS_FROM_ECR == true ]]; then
    download /usr/local/lib/kube-up/ecr-credential-provider https://artifacts.k8s.io \
      "binaries/cloud-provider-aws/$ECR_PROVIDER_VERSION/linux/$ARCH/ecr-credential-provider-linux-$ARCH" "$ECR_PROVIDER_SUM"
  fi
  found=$(kubeadm version -o short || true)
  check_minor kubeadm "$found"
  check_minor kubelet "$(kubelet --version)"
  # A baked image may hold another patch release than the one we would have fetched.
  KUBERNETES_VERSION=$found
}
