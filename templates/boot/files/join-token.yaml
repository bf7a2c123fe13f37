apiVersion: v1
kind: Secret
type: bootstrap.kubernetes.io/token
metadata:
  name: bootstrap-token-@TOKEN_ID@
  namespace: kube-system
stringData:
  token-id: '@TOKEN_ID@'
  token-secret: '@TOKEN_SECRET@'
  expiration: '@TOKEN_EXPIRY@'
  usage-bootstrap-authentication: 'true'
  usage-bootstrap-signing: 'true'
  auth-extra-groups: system:bootstrappers:kubeadm:default-node-token
