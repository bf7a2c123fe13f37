import { expect, test } from 'vitest';
import { setUpNode, type WiredMachine } from '../../../src/provision/cluster/node-setup.js';
import type { Node } from '../../../src/resources/core/index.js';

const machine: WiredMachine = {
  id: 'i-1',
  role: 'minion',
  group: 'arena',
  privateIp: '10.0.0.5',
  podCidr: '10.8.5.0/24',
  region: 'us-east-1',
  zone: 'us-east-1a',
  instanceType: 't3.medium',
  labels: { tier: 'gold' },
  taints: [{ key: 'arena', value: 'only', effect: 'NoSchedule' }],
};
const notReady = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };
const fresh: Node = {
  metadata: { name: 'i-1', labels: { owner: 'someone' } },
  spec: { taints: [{ key: 'node.cloudprovider.kubernetes.io/uninitialized', effect: 'NoSchedule' }, notReady] },
};

test('a new node gets its group’s taints in the same write that lifts the kubelet’s', () => {
  const { metadata, spec } = setUpNode(fresh, machine);
  expect(spec).toEqual({
    podCIDR: '10.8.5.0/24',
    podCIDRs: ['10.8.5.0/24'],
    providerID: 'aws:///us-east-1a/i-1',
    taints: [notReady, ...machine.taints!],
  });
  expect(metadata.labels).toMatchObject({ tier: 'gold', 'kube-up.dev/group': 'arena', owner: 'someone' });
});

test('a node that is set up needs no further write', () => {
  const once = setUpNode(fresh, machine);
  expect(setUpNode(once, machine)).toStrictEqual(once);
});

test('what the group drops or changes follows, and what others added stays', () => {
  const taints = [{ key: 'arena', value: 'also', effect: 'NoSchedule' }];
  const changed = setUpNode(setUpNode(fresh, machine), { ...machine, labels: {}, taints });
  expect(changed.metadata.labels).not.toHaveProperty('tier');
  expect(changed.metadata.labels).toHaveProperty('owner');
  expect(changed.spec?.taints).toEqual([notReady, ...taints]);
  expect(setUpNode(changed, { ...machine, taints: [] }).spec?.taints).toEqual([notReady]);
});

test('a NoExecute taint reaches a new node, and never one that may hold matches', () => {
  const evicting = { key: 'dedicated', value: 'a', effect: 'NoExecute' };
  const born = setUpNode(fresh, { ...machine, taints: [evicting] });
  expect(born.spec?.taints).toContainEqual(evicting);
  expect(setUpNode(born, { ...machine, taints: [{ ...evicting, value: 'b' }] })).toStrictEqual(born);
  expect(setUpNode(setUpNode(fresh, machine), { ...machine, taints: [evicting] }).spec?.taints).toEqual([notReady]);
});
