apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: @CGROUP_DRIVER@
# As many as a node's /24 has addresses for.
maxPods: 250
containerLogMaxSize: 10Mi
containerLogMaxFiles: 3
# One game's large image must not hold up another's.
serializeImagePulls: false
