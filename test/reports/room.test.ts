import { expect, test } from 'vitest';
import { onlyRoomTaken, roomOn } from '../../src/reports/room.js';
import type { Pod, PodSpec, PodStatus } from '../../src/resources/core/index.js';

const MIB = 2 ** 20;
const node = { metadata: { name: 'one' }, status: { allocatable: { cpu: '1900m', memory: '1Gi' } } };
const asks = (cpu: string, memory: string, more = {}) => ({
  name: 'c',
  resources: { requests: { cpu, memory } },
  ...more,
});
const pod = (spec: Partial<PodSpec>, phase: PodStatus['phase'] = 'Running'): Pod => ({
  metadata: { name: 'pod' },
  spec: { containers: [asks('100m', '100Mi')], ...spec },
  status: { phase },
});

test.each([
  { rule: 'adds up the pods', pods: [pod({}), pod({}, 'Pending')], cpu: 1700, mib: 824 },
  {
    rule: 'leaves out those that have finished',
    pods: [pod({}, 'Succeeded'), pod({}, 'Failed')],
    cpu: 1900,
    mib: 1024,
  },
  {
    rule: 'takes the larger of an init container and the rest',
    pods: [pod({ initContainers: [asks('1', '1Mi')] })],
    cpu: 900,
    mib: 924,
  },
  {
    rule: 'adds a sidecar and the overhead',
    pods: [pod({ initContainers: [asks('0.2', '24Mi', { restartPolicy: 'Always' })], overhead: { cpu: '5m' } })],
    cpu: 1595,
    mib: 900,
  },
  { rule: 'is never below 0', pods: [pod({ containers: [asks('2', '2Gi')] })], cpu: 0, mib: 0 },
])("a node's room $rule", ({ pods, cpu, mib }) => {
  expect(roomOn(node, pods.map(onlyRoomTaken))).toEqual({
    cpuMillis: { allocatable: 1900, free: cpu },
    memoryBytes: { allocatable: 1024 * MIB, free: mib * MIB },
  });
});
