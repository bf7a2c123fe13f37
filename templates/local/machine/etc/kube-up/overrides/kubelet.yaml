# The disk, the swap and the kernel's settings are the host's.
featureGates:
  KubeletInUserNamespace: true
failSwapOn: false
evictionHard:
  nodefs.available: 0%
  nodefs.inodesFree: 0%
  imagefs.available: 0%
  imagefs.inodesFree: 0%
evictionSoft:
  nodefs.available: 0%
  nodefs.inodesFree: 0%
  imagefs.available: 0%
  imagefs.inodesFree: 0%
# A collected image could not be pulled again.
imageGCHighThresholdPercent: 100
