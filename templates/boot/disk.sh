# shellcheck shell=bash
# A master's data disk, which outlives it. It holds etcd's data and the keys that all masters share.

DATA=/var/lib/kube-up/data
DATA_LABEL=kube-up-data

# Nitro types ignore the device name that we ask for. There it is the one EBS disk with no partitions.
find_data_disk() {
  local disk found=()
  for disk in /dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_vol*; do
    # A disk has several names here, and its partitions may not have them all.
    disk=$(realpath "$disk")
    [[ ! -b $disk || $disk =~ p[0-9]+$ || -e ${disk}p1 ]] || found+=("$disk")
  done
  [[ ! -b /dev/xvdf ]] || found=(/dev/xvdf)
  DISK=$(printf '%s\n' "${found[@]}" | sort -u)
  [[ -b $DISK ]]
}

# mount_data_disk MAY_FORMAT
mount_data_disk() {
  local status=0 unit
  mountpoint --quiet $DATA && return
  retry "$PATIENCE_SECONDS" 'finding the data disk' find_data_disk
  # Only 2 means that there is nothing on it.
  blkid --probe "$DISK" >/dev/null || status=$?
  if ((status == 2)); then
    [[ $1 == true ]] || fail "the data disk is blank, so the cluster's data is not on it"
    mkfs.ext4 -q -L $DATA_LABEL "$DISK"
  fi
  [[ $(blkid --probe -s LABEL -o value "$DISK") == "$DATA_LABEL" ]] || fail "$DISK is not a data disk of kube-up's"
  # NVMe disks may be numbered differently at each boot.
  [[ $DISK == /dev/xvdf ]] || DISK=/dev/disk/by-uuid/$(blkid --probe -s UUID -o value "$DISK")
  unit=$(systemd-escape --path --suffix mount $DATA)
  mkdir -p /etc/systemd/system/kubelet.service.d
  printf '[Mount]\nWhat=%s\nWhere=%s\nType=ext4\nOptions=nofail,%s\n' "$DISK" $DATA "${DATA_MOUNT_OPTIONS:-defaults}" >"/etc/systemd/system/$unit"
  printf '[Unit]\nRequiresMountsFor=%s\n' $DATA >/etc/systemd/system/kubelet.service.d/data-disk.conf
  systemctl daemon-reload
  systemctl start "$unit"
  chmod 700 $DATA
}

# Without the disk the link leads nowhere, so etcd cannot start empty.
link_etcd() { ln -sT $DATA/etcd /var/lib/etcd; }

save_keys() {
  mkdir -p $DATA/keys
  (cd $PKI && cp -a --parents {.,etcd}/ca.{crt,key} front-proxy-ca.{crt,key} sa.{key,pub} client-ca.crt $DATA/keys)
  sync --file-system $DATA
}

# run_etcdutl IMAGE ARGUMENT...
run_etcdutl() {
  pull_image "$1"
  ctr --namespace k8s.io run --rm --mount "type=bind,src=$DATA,dst=$DATA,options=rbind:rw" "$1" "etcdutl-$RANDOM" etcdutl "${@:2}" </dev/null
}

# From the image that the cluster's etcd runs, so that the versions agree. Kubernetes' older images of etcd lack the
# program, and etcd's own of that version has it.
etcdutl() {
  local image version
  image=$(image_of etcd)
  version=${image##*:}
  run_etcdutl "$image" version >/dev/null || image=gcr.io/etcd-development/etcd:v${version%-*}
  run_etcdutl "$image" "$@"
}
