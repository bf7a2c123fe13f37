apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# A fleet starts many servers at once, and each asks for the image.
registryPullQPS: 0
# As a disk fills: unused images go at 70%, the node reports pressure at 85%, and pods are evicted at 95%.
imageGCHighThresholdPercent: 70
imageGCLowThresholdPercent: 55
# Every signal is named, since the kubelet may take one that is left out for zero.
evictionHard:
  memory.available: 100Mi
  nodefs.available: 5%
  nodefs.inodesFree: 5%
  imagefs.available: 5%
  imagefs.inodesFree: 5%
# These only make the node report pressure, so that the controller gives up idle servers: their grace lasts ten years.
evictionSoft:
  memory.available: @LOW_MEMORY_MIB@Mi
  # Where memory is reserved for the system, the pods' share runs out before the machine's does.
  allocatableMemory.available: @LOW_MEMORY_MIB@Mi
  nodefs.available: 15%
  nodefs.inodesFree: 10%
  imagefs.available: 15%
  imagefs.inodesFree: 10%
evictionSoftGracePeriod:
  memory.available: 87600h
  allocatableMemory.available: 87600h
  nodefs.available: 87600h
  nodefs.inodesFree: 87600h
  imagefs.available: 87600h
  imagefs.inodesFree: 87600h
