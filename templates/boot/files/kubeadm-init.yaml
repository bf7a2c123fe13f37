apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
# kubeadm insists on a token, and makes up this one. Nobody learns it; ours is made afterwards.
bootstrapTokens:
  - ttl: 1s
localAPIEndpoint:
  advertiseAddress: @PRIVATE_IP@
nodeRegistration:
  name: @INSTANCE_ID@
  criSocket: unix:///run/containerd/containerd.sock
  imagePullSerial: false
