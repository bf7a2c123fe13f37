etcd:
  local:
    imageTag: 3.5.16-0
