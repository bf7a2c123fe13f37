apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: @KUBERNETES_VERSION@
controlPlaneEndpoint: '@API_ENDPOINT@'
encryptionAlgorithm: ECDSA-P256
networking:
  podSubnet: @POD_CIDR@
  serviceSubnet: @SERVICE_CIDR@
apiServer:
  certSANs: ['@MASTER_PUBLIC_IP@']
  extraArgs:
    - { name: client-ca-file, value: /etc/kubernetes/pki/client-ca.crt }
    # Webhooks and the allocation API are reached at their pods, with no wait for kube-proxy.
    - { name: enable-aggregator-routing, value: 'true' }
    # Otherwise open watches keep a restarting API server away for a whole minute.
    - { name: shutdown-watch-termination-grace-period, value: 2s }
    @FENCE_ARGUMENT@
    @GATE_ARGUMENT@
controllerManager:
  extraArgs:
    # A node's pod range follows from its address.
    - { name: allocate-node-cidrs, value: 'false' }
    # Three missed heartbeats, so that a lost minion's idle servers are replaced within a minute.
    - { name: node-monitor-grace-period, value: 30s }
    # With one master an election only delays a restart.
    - { name: leader-elect, value: '@ELECTS@' }
    # At the default 20 requests a second it takes 5 s to start, and signs 200 new nodes' certificates in 10 s.
    - { name: kube-api-qps, value: '100' }
    - { name: kube-api-burst, value: '200' }
    @GATE_ARGUMENT@
scheduler:
  extraArgs:
    - { name: leader-elect, value: '@ELECTS@' }
