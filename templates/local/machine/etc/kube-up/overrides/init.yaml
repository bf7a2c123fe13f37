# They give the control plane the GOGC that systemd gives the other programs.
patches:
  directory: /etc/kube-up/overrides/patches
