import { allEnded } from '../../base/wait.js';
import { keyOf } from '../../kube/index.js';
import {
  allowedMarks,
  type GameServer,
  type GameServerSet,
  isBeingRenewed,
  isCordoned,
} from '../../resources/index.js';
import { shrinkForecast } from '../autoscaler/forecast.js';
import { IDLE_STAGES, ownerKey, type Stage } from '../census.js';
import { type ControllerContext, type Part, queueOf } from '../context.js';
import type { Cause } from '../servers/pod-state.js';
import { statusQueue } from '../status-queue.js';
import { changeServer, withoutOurFinalizers } from '../writes.js';
import { ServerCreator } from './creator.js';
import { decideScale, inRemovalOrder } from './decide.js';
import { overflowFinder } from './overflow.js';
import { Rankings } from './rankings.js';
import { REMOVALS } from './start-failures.js';
import { totalsOf } from './totals.js';

const CONCURRENCY = 16;
// In case a shrink that was foreseen does not come.
const RECHECK_MS = 1000;
const UNREADY_STAGES = IDLE_STAGES.filter((stage) => stage !== 'ready');

/** Keeps each set at its size, off cordoned nodes, and with its overflow marked. */
export function setsPart(context: ControllerContext): Part {
  const { sets, servers, nodes, census, pacer, startFailures } = context;
  const creator = new ServerCreator(context);
  const comingShrink = shrinkForecast(context);
  const overflowOf = overflowFinder(context);
  const rankings = new Rankings(context, context.clock);

  /** The servers that a scale-down takes in this pass, of those that need not move. */
  function surplusOf(set: GameServerSet, surplus: number, leaving: ReadonlySet<GameServer>): GameServer[] {
    if (surplus === 0) return [];
    const stays = (server: GameServer): boolean => !leaving.has(server);
    const ranked = (stages: readonly Stage[]): GameServer[] =>
      inRemovalOrder([...census.serversOf(set, stages)].filter(stays), set.spec, (node) => census.servingOn(node));
    const amount = Math.min(surplus, pacer.pace.changes);
    const unready = ranked(UNREADY_STAGES).slice(0, amount);
    if (unready.length === amount) return unready;
    return [...unready, ...rankings.take(set, amount - unready.length, () => ranked(['ready']), stays)];
  }

  /** The finalizer goes in the same write: a server that has shut down is deleted only after its pod anyway. */
  function shutDown(doomed: readonly GameServer[], cause: Cause): Promise<unknown>[] {
    return doomed.slice(0, pacer.pace.changes).map((server) =>
      changeServer(context, server, {
        metadata: { finalizers: withoutOurFinalizers(server) },
        status: { state: 'Shutdown', ...cause },
      }),
    );
  }

  function markOverflow(set: GameServerSet): Promise<unknown>[] {
    const metadata = allowedMarks(set.spec.allocationOverflow);
    return overflowOf(set)
      .slice(0, pacer.pace.changes)
      .map((server) => changeServer(context, server, { metadata }));
  }

  async function reconcile(key: string): Promise<number | undefined> {
    const set = sets.get(key);
    if (!set || set.metadata.deletionTimestamp) return undefined;
    const { cordoned, retiring } = census.leaving(set);
    const leaving = new Set([...cordoned, ...retiring]);
    const { add, surplus, moved } = decideScale({
      wanted: set.spec.replicas,
      count: census.count(set),
      cordoned,
      retiring,
      patient: cordoned.filter(({ status }) => isBeingRenewed(nodes.get(status.nodeName ?? ''))),
      failing: startFailures.causeFor(set) !== undefined,
    });
    const needless = add > 0 ? Math.min(add, comingShrink(set)) : 0;
    const permit = startFailures.permit(set, Math.min(add - needless, pacer.pace.creates));
    await allEnded([
      ...(permit.now > 0 ? [creator.create(set, permit.now)] : []),
      ...shutDown(surplusOf(set, surplus, leaving), REMOVALS.surplus),
      ...shutDown(moved, REMOVALS.moved),
      ...markOverflow(set),
    ]);
    return needless > 0 ? RECHECK_MS : permit.againInMs;
  }

  const queue = queueOf(context, 'sets', CONCURRENCY, reconcile, () => pacer.pace.staggerMs);
  const statuses = statusQueue(context, sets, (set) => ({
    ...totalsOf([set], context),
    shutdownReplicas: census.count(set).ending,
    observedGeneration: set.metadata.generation,
  }));
  function touch(key: string | undefined): void {
    if (!key) return;
    queue.add(key);
    statuses.add(key);
  }
  sets.onChange((_, set) => touch(set && keyOf(set.metadata)));
  servers.onChange((before, after) => [before, after].forEach((server) => touch(ownerKey(server, 'GameServerSet'))));
  nodes.onChange((before, node) => {
    const wasCordoned = before !== undefined && isCordoned(before);
    if (!node || (isCordoned(node) === wasCordoned && isBeingRenewed(node) === isBeingRenewed(before))) return;
    for (const server of census.serversOn(node.metadata.name)) touch(ownerKey(server, 'GameServerSet'));
  });

  return { lead: (signal) => Promise.all([queue.run(signal), statuses.run(signal)]) };
}
