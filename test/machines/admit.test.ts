import { expect, test } from 'vitest';
import { type NodeSetUp, nodeSetUpOf, setUpNode } from '../../src/machines/admit.js';
import type { Node } from '../../src/resources/core/index.js';
import { minion, server, settingsWith } from './seen.js';

const machine: NodeSetUp = {
  ...nodeSetUpOf(minion({ id: 'i-1', group: 'arena', privateIp: '10.0.0.5' }), {
    settings: settingsWith({ region: 'us-east-1', zone: 'us-east-1a', podCidr: '10.8.0.0/13' }),
  }),
  groupLabels: { tier: 'gold' },
  taints: [{ key: 'arena', value: 'only', effect: 'NoSchedule' }],
  servers: [],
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
    taints: [notReady, ...machine.taints],
  });
  expect(metadata.labels).toMatchObject({ tier: 'gold', 'kube-up.dev/group': 'arena', owner: 'someone' });
});

test('a node that is set up needs no further write', () => {
  const once = setUpNode(fresh, machine);
  expect(setUpNode(once, machine)).toStrictEqual(once);
});

test('what the group drops or changes follows, and what others added stays', () => {
  const taints = [{ key: 'arena', value: 'also', effect: 'NoSchedule' }];
  const changed = setUpNode(setUpNode(fresh, machine), { ...machine, groupLabels: {}, taints });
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

const gold = { nodeSelector: { tier: 'gold' } };
const noPool = {
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: [{ key: 'pool', operator: 'DoesNotExist' }] }],
      },
    },
  },
};

test.each([
  {
    rule: 'a label that a match selects stays',
    servers: [server('Allocated', '', gold)],
    has: { tier: 'gold', pool: 'a' },
  },
  { rule: 'so does the lack of one', servers: [server('Reserved', '', noPool)], has: { tier: 'silver' } },
  {
    rule: 'a server with no fleet holds it too',
    servers: [server('Ready', '', gold, '')],
    has: { tier: 'gold', pool: 'a' },
  },
  { rule: 'an idle one of a fleet does not', servers: [server('Ready', '', gold)], has: { tier: 'silver', pool: 'a' } },
  { rule: 'nor a match that selects none', servers: [server('Allocated', '')], has: { tier: 'silver', pool: 'a' } },
  { rule: 'none changes while the servers are unknown', servers: undefined, has: { tier: 'gold' } },
])('$rule', ({ servers, has }) => {
  const changed = { ...machine, groupLabels: { tier: 'silver', pool: 'a' }, servers };
  const node = setUpNode(setUpNode(fresh, machine), changed);
  const { tier, pool } = node.metadata.labels!;
  expect({ tier, pool }).toEqual(has);
  expect(setUpNode(node, changed)).toStrictEqual(node);
});

test('a label that the group has dropped goes once its match has ended', () => {
  const dropped = { ...machine, groupLabels: {} };
  const held = setUpNode(setUpNode(fresh, machine), { ...dropped, servers: [server('Allocated', '', gold)] });
  expect(held.metadata.labels).toHaveProperty('tier');
  expect(setUpNode(held, dropped).metadata.labels).not.toHaveProperty('tier');
});

test('a drain that a person has undone is forgotten, so that their next cordon is not taken for ours', () => {
  const admitted = setUpNode(fresh, machine);
  const annotations = {
    ...admitted.metadata.annotations,
    'kube-up.dev/draining': 'now',
    'kube-up.dev/drain-reason': 'broken',
  };
  const uncordoned = { ...admitted, metadata: { ...admitted.metadata, annotations } };
  expect(setUpNode(uncordoned, machine)).toStrictEqual(admitted);
  const draining = { ...uncordoned, spec: { ...admitted.spec, unschedulable: true } };
  expect(setUpNode(draining, machine)).toStrictEqual(draining);
});

test('a master that is admitted before kubeadm has tainted it is never open to pods', () => {
  const master = { ...machine, labels: { 'kube-up.dev/role': 'master' }, taints: [] };
  const taint = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };
  const admitted = setUpNode(fresh, master);
  expect(admitted.spec?.taints).toEqual([notReady, taint]);
  expect(setUpNode(admitted, master)).toStrictEqual(admitted);
  const marked = { ...fresh, spec: { taints: [...fresh.spec!.taints!, taint] } };
  expect(setUpNode(marked, master).spec?.taints).toEqual([notReady, taint]);
});
