import { expect, test } from 'vitest';
import { dnsObjects } from '../../src/install/dns-plan.js';

test("the resolvers are the same whichever version of the API server gave kubeadm's template", () => {
  const spec = { containers: [{ name: 'coredns', image: 'coredns' }] };
  const labels = { 'k8s-app': 'kube-dns' };
  const from = (metadata: object) => JSON.stringify(dnsObjects({ metadata, spec }, undefined));
  expect(from({ creationTimestamp: null, labels })).toBe(from({ labels }));
});
