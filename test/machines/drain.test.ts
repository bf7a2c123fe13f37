import { expect, test } from 'vitest';
import type { ObjectMeta } from '../../src/base/kube-object.js';
import { planDrain } from '../../src/machines/drain.js';
import type { Pod, PodStatus } from '../../src/resources/core/index.js';
import type { GameServer, GameServerState } from '../../src/resources/index.js';

const ownedBy = (kind?: string) => (kind ? [{ apiVersion: 'v1', kind, name: 'g', uid: 'g', controller: true }] : []);

const server = (state: GameServerState, owner?: string) =>
  ({ metadata: { name: 'g', uid: 'g', ownerReferences: ownedBy(owner) }, status: { state } }) as GameServer;

const pod = (owner?: string, { phase = 'Running', deletionTimestamp }: PodStatus & Partial<ObjectMeta> = {}): Pod => ({
  metadata: { name: 'p', namespace: 'default', ownerReferences: ownedBy(owner), deletionTimestamp },
  spec: { containers: [] },
  status: { phase },
});

const SET = 'GameServerSet';
const game = pod('GameServer');
const finished = server('Unhealthy', SET);
finished.metadata.annotations = { 'kube-up.dev/finished': 'true' };
const checkIn = (namespace: string) => {
  const lone = server('Ready');
  return { ...lone, metadata: { ...lone.metadata, namespace, labels: { 'kube-up.dev/check': 'run' } } };
};
const stopping = pod('ReplicaSet', { deletionTimestamp: '2027-01-01T00:00:00Z' });

test.each([
  { rule: 'waits for a match', servers: [server('Allocated', SET)], pods: [game], waits: '1 match (g)' },
  { rule: 'a reservation is a match', servers: [server('Reserved', SET)], pods: [game], waits: '1 match (g)' },
  { rule: 'a silent node keeps its match', isReady: false, servers: [server('Allocated', SET)], waits: '1 match (g)' },
  { rule: 'waits for a lone server', servers: [server('Ready')], pods: [game], waits: '1 server with no fleet (g)' },
  { rule: 'but not for the game of a check', servers: [checkIn('kube-up-system')], waits: '' },
  { rule: 'which a label alone does not make', servers: [checkIn('default')], waits: '1 server with no fleet (g)' },
  { rule: 'leaves an idle one to the controller', servers: [server('Ready', SET)], waits: '1 idle server to move (g)' },
  { rule: 'lets a finished game stop', servers: [server('Shutdown', SET)], pods: [game], waits: '1 pod to stop (p)' },
  { rule: 'ignores a dead lone server', servers: [server('Unhealthy')], pods: [game], waits: '' },
  { rule: 'counts a game placed a moment ago', pods: [game], waits: '1 pod to stop (p)' },
  { rule: 'evicts another pod', pods: [pod('ReplicaSet')], evicts: 1, waits: '1 pod to be evicted (p)' },
  { rule: 'gives it its grace period', pods: [stopping], waits: '1 pod to stop (p)' },
  { rule: 'expects no word from a silent node', isReady: false, pods: [stopping], waits: '' },
  {
    rule: 'does not take a silent node’s games for ended, whatever their servers say',
    isReady: false,
    servers: [server('Shutdown', SET)],
    pods: [game],
    waits: '1 game that it may be playing unseen, as it is silent (p)',
  },
  { rule: 'unless its agent says so', isReady: false, servers: [finished], pods: [game], waits: '' },
  { rule: 'unless EC2 has stopped it', isReady: false, isRunning: false, pods: [game], waits: '' },
  { rule: 'leaves the node’s own pods', pods: [pod('DaemonSet'), pod('Node')], waits: '' },
  { rule: 'ignores a finished pod', pods: [pod('Job', { phase: 'Succeeded' })], waits: '' },
])('$rule', ({ isReady = true, isRunning = true, servers = [], pods = [], evicts = 0, waits }) => {
  const plan = planDrain({ isReady, isRunning, servers, pods });
  expect(plan.waitingFor.join()).toBe(waits);
  expect(plan.evict).toHaveLength(evicts);
});
