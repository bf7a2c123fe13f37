# shellcheck shell=bash
# Moves a first-release master's data from its root disk to a data disk. Kubernetes is away meanwhile, and games go on.

has_stopped() { ! pgrep --exact "$1" >/dev/null; }

stop() {
  pkill --exact "$1" || true
  retry 120 "stopping $1" has_stopped "$1"
}

exec 9>/run/kube-up-move-data
flock 9
[[ ! -L /var/lib/etcd ]] || exit 0
PATIENCE_SECONDS=120
mount_data_disk true
save_keys

trap 'systemctl start kubelet' EXIT
systemctl stop kubelet
stop kube-apiserver
stop etcd
rm -rf $DATA/copy
cp -a /var/lib/etcd $DATA/copy
diff -r /var/lib/etcd $DATA/copy >&2
etcdutl snapshot status $DATA/copy/member/snap/db >&2 || fail "the copy of etcd's data is damaged"
sync --file-system $DATA

# The copy gets its name last: a new master must never find one that etcd has since left behind.
mv /var/lib/etcd /var/lib/etcd.before-move
link_etcd
mv $DATA/copy $DATA/etcd
sync
