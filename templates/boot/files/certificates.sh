#!/bin/bash
# Runs on the master after each boot and once a day. Takes the days of validity below which it renews.
set -euo pipefail
pki=/etc/kubernetes/pki

# The CLI reads this line from the console log when its first join token has expired.
echo "kube-up: cluster-ca $(base64 -w0 "$pki/ca.crt")"

# kubeadm issues all of its certificates together, so one stands for the rest.
if ! openssl x509 -in "$pki/apiserver.crt" -noout -checkend $((${1:-90} * 86400)) >/dev/null; then
  kubeadm certs renew all
  # They read their client certificates only at start. The kubelet starts them again.
  for program in kube-apiserver kube-controller kube-scheduler; do pkill --exact "$program" || true; done
  echo 'kube-up: renewed the certificates'
fi
