apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# In nftables mode kube-proxy 1.34 does not restore entries that went missing, and the nft in its image can crash on
# the sets of Debian 13's newer one.
mode: iptables
iptables:
  localhostNodePorts: false
@PROXY_GATES@
