import { expect, test } from 'vitest';
import { SECOND } from '../../../src/base/clock.js';
import { absenceReconciler, PATIENCE_MS } from '../../../src/controller/agents/absence.js';
import { AGENT_ANNOTATIONS, NO_AGENT_TAINT } from '../../../src/resources/agent.js';
import type { ContainerStatus, Node } from '../../../src/resources/core/index.js';
import { isNodeOpen, LABELS } from '../../../src/resources/index.js';
import { aNode } from '../../support/servers.js';
import { VirtualClock } from '../../support/virtual-clock.js';

const THEIRS = { key: 'pool', effect: 'NoSchedule' };
const OURS = { key: NO_AGENT_TAINT, effect: 'NoSchedule' };

function minion({ unschedulable = false, hasServed = true } = {}) {
  const clock = new VirtualClock();
  const annotations: Record<string, string> = hasServed ? { [AGENT_ANNOTATIONS.serving]: 'bundle' } : {};
  const metadata = { name: 'n', labels: { [LABELS.nodeRole]: 'minion' }, annotations };
  const node: Node = { ...aNode('n'), metadata, spec: { unschedulable, taints: [THEIRS] } };
  let agent: Omit<ContainerStatus, 'name'> = { state: { waiting: {} } };
  const reconcile = absenceReconciler({
    clock,
    api: {
      patch: async (_kind: unknown, _ref: unknown, { merge }: { merge: Node }) => Object.assign(node.spec!, merge.spec),
    },
    nodes: { get: () => node, track: (write: () => unknown) => write() },
    agentsByNode: { get: () => [{ status: { containerStatuses: [agent] } }] },
  } as never);
  return {
    node,
    start: (restartCount: number) =>
      void (agent = { restartCount, state: { running: { startedAt: new Date(clock.now()).toISOString() } } }),
    crash: () => void (agent = { state: { waiting: {} } }),
    taintsAfter: async (ms: number) => {
      await reconcile('n');
      await clock.advance(ms);
      await reconcile('n');
      return node.spec!.taints;
    },
  };
}

test('a minion is closed after a minute with no agent, and opens when one runs', async () => {
  const { node, start, taintsAfter } = minion();
  expect(await taintsAfter(PATIENCE_MS - 1)).toEqual([THEIRS]);
  expect([await taintsAfter(1), isNodeOpen(node)]).toEqual([[THEIRS, OURS], false]);
  start(0);
  expect([await taintsAfter(0), isNodeOpen(node)]).toEqual([[THEIRS], true]);
});

test('a crash loop counts as no agent, and one crash does not', async () => {
  const { start, crash, taintsAfter } = minion();
  await taintsAfter(PATIENCE_MS - SECOND);
  start(3);
  expect(await taintsAfter(2 * SECOND)).toEqual([THEIRS, OURS]);
  expect(await taintsAfter(10 * SECOND)).toEqual([THEIRS]);
  crash();
  expect(await taintsAfter(PATIENCE_MS / 2)).toEqual([THEIRS]);
});

test('so does an agent that runs and has never taken pods', async () => {
  const { start, taintsAfter } = minion({ hasServed: false });
  start(0);
  expect(await taintsAfter(PATIENCE_MS)).toEqual([THEIRS, OURS]);
});

test('a cordoned minion needs no agent', async () => {
  expect(await minion({ unschedulable: true }).taintsAfter(PATIENCE_MS)).toEqual([THEIRS]);
});
