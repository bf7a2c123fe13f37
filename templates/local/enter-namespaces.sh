#!/bin/bash
# Runs a command in a process namespace of its own, so that when it ends, everything that it started ends too.
# The caller has already made new mount and cgroup namespaces.
# Usage: enter-namespaces.sh COMMAND...
set -euo pipefail

if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
  # runc turns controllers on from the root downwards. Showing it only our own cgroup keeps it off the host's.
  umount --lazy /sys/fs/cgroup
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  # A cgroup that hands out controllers may hold no process itself.
  mkdir /sys/fs/cgroup/daemon
  echo $$ >/sys/fs/cgroup/daemon/cgroup.procs
fi

# The shell stays as process 1 to reap orphans, which Node would not do.
exec unshare --pid --fork --kill-child --mount-proc sh -c '"$@"; exit' sh "$@"
