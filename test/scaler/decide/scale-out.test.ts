import { describe, expect, test } from 'vitest';
import { NOW } from '../../machines/seen.js';
import { asking, bothTypes, type Case, check, decisionOf, fleet, named, pods } from './cases.js';

const gpu = {
  name: 'gpu',
  min: 0,
  max: 5,
  labels: { pool: 'gpu' },
  taints: [{ key: 'gpu', effect: 'NoSchedule' as const }],
};
const onGpu = { nodeSelector: { pool: 'gpu' } };
const tolerant = { tolerations: [{ key: 'gpu', operator: 'Exists' }] };

describe('packing', () => {
  const alone = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [alone] } };
  const sidecar = { name: 'side', restartPolicy: 'Always', resources: { requests: { cpu: '500m' } } };
  test.each<Case>([
    { rule: 'by ports', things: [fleet(21)], expected: '3 c6i.large' },
    { rule: 'by each of its ports', things: [fleet(6, {}, [{}, {}, {}])], expected: '2 c6i.large' },
    {
      rule: 'less the reserved ones',
      things: [fleet(10)],
      given: { reservedPorts: ['7000-7004'] },
      expected: '2 c6i.large',
    },
    {
      rule: 'one to a node, by a static port',
      things: [fleet(3, {}, [{ portPolicy: 'Static', hostPort: 9000 }])],
      expected: '3 c6i.large',
    },
    { rule: 'by CPU, less what a node keeps', things: [fleet(4, asking({ cpu: '500m' }))], expected: '2 c6i.large' },
    { rule: 'by memory', things: [fleet(4, asking({ memory: '2Gi' }))], expected: '4 c6i.large' },
    { rule: 'by the count of pods', things: [fleet(300, {}, [])], expected: '2 c6i.large' },
    {
      rule: 'a lone limit is the request',
      things: [fleet(2, { containers: [{ resources: { limits: { cpu: 1 } } }] })],
      expected: '2 c6i.large',
    },
    {
      rule: 'a sidecar adds to the game',
      things: [fleet(2, { ...asking({ cpu: '500m' }), initContainers: [sidecar] })],
      expected: '2 c6i.large',
    },
    {
      rule: 'an init container does not',
      things: [fleet(2, { ...asking({ cpu: '500m' }), initContainers: [{ ...sidecar, restartPolicy: undefined }] })],
      expected: '1 c6i.large',
    },
    { rule: 'fleets share a node', things: [fleet(4), fleet(6, {}, [{}], 'other')], expected: '1 c6i.large' },
    { rule: 'on the first type', things: [fleet(1)], given: bothTypes, expected: '1 c6i.large' },
    {
      rule: 'unless it is too small',
      things: [fleet(3, asking({ cpu: 4 }))],
      given: bothTypes,
      expected: '1 c6i.4xlarge',
    },
    { rule: 'other pods too', things: [pods(3, 'ReplicaSet', asking({ cpu: 1 }))], expected: '3 c6i.large' },
    { rule: 'apart, if they ask for that', things: [pods(2, 'ReplicaSet', { affinity })], expected: '2 c6i.large' },
    { rule: 'not a pod that is held back', things: [pods(1, 'Job', {}, 'SchedulingGated')], expected: '' },
    { rule: "nor a DaemonSet's", things: [pods(1, 'DaemonSet', {})], expected: '' },
    {
      rule: 'nor a standby that waits for its master',
      things: [pods(2, 'ReplicaSet', { nodeSelector: { 'kube-up.dev/role': 'master' } })],
      expected: '',
    },
    { rule: 'room that serves counts', things: [fleet(11)], have: [{ id: 'a' }], expected: '1 c6i.large' },
    {
      rule: 'so does room that boots',
      things: [fleet(10)],
      have: [{ id: 'a', lacks: 'node', launchedAt: NOW }],
      expected: '',
    },
    {
      rule: 'an idle minion comes before a launch',
      things: [fleet(11)],
      have: [{ id: 'a', draining: 'idle' }],
      expected: '1 c6i.large, take back a',
    },
    {
      rule: 'but not one that shrink chose',
      things: [fleet(1)],
      have: [{ id: 'a', draining: 'shrink' }],
      expected: '1 c6i.large',
    },
  ])('$rule', check);
});

describe("a fleet's servers", () => {
  const realPod = { metadata: named('arena-0', 'GameServer'), spec: asking({ cpu: 1 }) };
  const stuck = { conditions: [{ type: 'Progressing', status: 'False' }] };
  const { servers } = fleet(11);
  test.each<Case>([
    { rule: 'count before they are made', things: [{ fleets: fleet(21).fleets }], expected: '3 c6i.large' },
    {
      rule: 'unless the fleet is stuck',
      things: [{ fleets: [{ ...fleet(99).fleets![0], status: stuck } as never], servers }],
      expected: '2 c6i.large',
    },
    { rule: 'are as large as their real pods', things: [fleet(3), { pods: [realPod] }], expected: '3 c6i.large' },
    {
      rule: 'keep their own template while a rollout stalls',
      things: [{ fleets: fleet(12, asking({ cpu: 500 })).fleets, servers }],
      expected: '2 c6i.large, fits-no-group',
    },
  ])('$rule', check);
});

describe('groups', () => {
  const given = { groups: [gpu] };
  test.each<Case>([
    { rule: 'by selector', things: [fleet(1, { ...onGpu, ...tolerant })], given, expected: '1 c6i.large in gpu' },
    { rule: 'and by taint', things: [fleet(1, onGpu)], given, expected: 'fits-no-group' },
    {
      rule: 'the next takes what the first cannot',
      things: [fleet(30, tolerant)],
      given: { ...given, maxMinions: 1 },
      expected: '1 c6i.large, 2 c6i.large in gpu',
    },
    {
      rule: 'none passes its max',
      things: [fleet(30)],
      given: { maxMinions: 2 },
      expected: '2 c6i.large, group-at-limit',
    },
    {
      rule: 'one of a fixed size gives room, and is left alone',
      things: [fleet(1)],
      have: ['a', 'b'].map((id) => ({ id, group: 'fixed' })),
      given: { groups: [{ name: 'fixed', size: 2 }] },
      expected: '',
    },
  ])('$rule', check);

  test.each([
    [fleet(1, asking({ cpu: 64 })), 'has too little of this: cpu'],
    [fleet(1, asking({ 'nvidia.com/gpu': 1 })), 'has too little of this: nvidia.com/gpu'],
    [fleet(1, {}, Array<object>(11).fill({})), 'UDP ports in the range default'],
    [fleet(1, onGpu), 'rule out the group default'],
  ])('a server that fits none launches nothing, and says why: %#', (things, why) => {
    expect(decisionOf({ things: [things] })).toEqual({
      words: 'fits-no-group',
      messages: [expect.stringContaining(why)],
    });
  });
});

describe('spare room', () => {
  test.each<Case>([
    { rule: 'as a number', things: [fleet(10)], given: { spareServers: 11 }, expected: '3 c6i.large' },
    { rule: 'as a share, rounded up', things: [fleet(70)], given: { spareServers: '15%' }, expected: '9 c6i.large' },
    { rule: 'for a fleet with no server yet', things: [fleet(0)], given: { spareServers: 1 }, expected: '1 c6i.large' },
    { rule: 'not with no fleet', things: [], given: { spareServers: 1 }, expected: '' },
    {
      rule: 'is no problem at the limit',
      things: [fleet(10)],
      given: { spareServers: 5, maxMinions: 1 },
      expected: '1 c6i.large',
    },
    { rule: 'keeps a minion', things: [fleet(0)], have: [{ id: 'a' }], given: { spareServers: 1 }, expected: '' },
  ])('$rule', check);
});
