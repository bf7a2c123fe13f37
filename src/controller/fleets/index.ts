import { allEnded } from '../../base/wait.js';
import { keyOf } from '../../kube/index.js';
import { conditionOf } from '../../resources/core/index.js';
import {
  Fleet,
  FLEET_CONDITIONS,
  type FleetStatus,
  type GameServerSet,
  rollingUpdateOf,
} from '../../resources/index.js';
import { type Headcount, idleIn, matchesIn, ownerKey, STAGES } from '../census.js';
import { type ControllerContext, type Part, queueOf } from '../context.js';
import type { Cause } from '../servers/pod-state.js';
import { totalsOf } from '../sets/totals.js';
import { statusQueue } from '../status-queue.js';
import { isRefusal } from '../writes.js';
import { conditionsOf, readinessOf } from './conditions.js';
import { ownedSetsOf, troubleOf } from './owned-sets.js';
import { decideRollout, roomAtStart, type SetSize } from './rollout.js';
import { createSet, deleteIfEmpty, roomOf, updateSet } from './set-writes.js';

const CONCURRENCY = 8;
// In a rollout, every server that turns Ready would otherwise resize two sets. A large fleet has more under way, so it
// can wait longer without running out of work.
const gatherMsAt = (replicas: number): number => Math.min(500, Math.max(50, replicas));
const NO_SET: SetSize = { replicas: 0, count: Object.fromEntries(STAGES.map((stage) => [stage, 0])) as Headcount };

/** Gives each fleet a set for its template, moves its servers there from older ones, and reports how that stands. */
export function fleetsPart(context: ControllerContext): Part {
  const { fleets, sets, servers, census, events, clock, startFailures } = context;
  /** By fleet, why its set could not be made. */
  const refusals = new Map<string, Cause>();

  function sizeOf(set: GameServerSet): SetSize {
    const count = census.count(set);
    const failing = startFailures.causeFor(set) !== undefined || count.blocked > 0;
    return { replicas: set.spec.replicas, count, failing };
  }

  async function resize(fleet: Fleet): Promise<void> {
    const { current, old } = ownedSetsOf(context, fleet);
    const now = current ? sizeOf(current) : NO_SET;
    const before = old.map(sizeOf);
    const isRolling = before.some(({ count }) => idleIn(count) > 0);
    const recorded = [...old, ...(current ? [current] : [])].map(roomOf).find((room) => room !== undefined);
    const isStart = now.replicas === 0 && idleIn(now.count) === 0;
    const measured = isStart ? roomAtStart(before.map(({ count }) => count)) : undefined;
    const room = isRolling ? (recorded ?? measured) : undefined;
    const steps = rollingUpdateOf(fleet.spec);
    const sizes = decideRollout({ wanted: fleet.spec.replicas, steps, current: now, old: before, room });

    // The old sets give nothing up until the new one exists.
    const wantedSize = { replicas: sizes.current, room };
    if (!current) return createSet(context, fleet, wantedSize);
    await allEnded([
      updateSet(context, fleet, current, wantedSize),
      ...old.map(async (set, n) => {
        const replicas = sizes.old[n] ?? 0;
        await updateSet(context, fleet, set, { replicas, room: isRolling ? roomOf(set) : undefined });
        if (replicas === 0) await deleteIfEmpty(context, fleet, set);
      }),
    ]);
    if (!isRolling && sizes.current !== now.replicas) {
      const message = `Scaled GameServerSet ${current.metadata.name} from ${now.replicas} to ${sizes.current}.`;
      events.normal(Fleet, fleet, 'ScalingGameServerSet', message);
    }
  }

  async function reconcile(key: string): Promise<void> {
    const fleet = fleets.get(key);
    try {
      if (fleet && !fleet.metadata.deletionTimestamp) await resize(fleet);
      refusals.delete(key);
    } catch (error) {
      if (isRefusal(error)) refusals.set(key, { reason: 'SetRefused', message: error.message });
      throw error;
    } finally {
      statuses.add(key);
    }
  }

  function statusOf(fleet: Fleet): FleetStatus {
    const { current, old } = ownedSetsOf(context, fleet);
    const count = current && census.count(current);
    const readiness = readinessOf({
      wanted: fleet.spec.replicas,
      current: count,
      old: old.map((set) => census.count(set)),
      trouble: current ? troubleOf(context, current) : refusals.get(keyOf(fleet.metadata)),
    });
    if (!readiness.progressing && conditionOf(fleet, FLEET_CONDITIONS.progressing)?.reason !== readiness.reason) {
      events.warning(Fleet, fleet, readiness.reason, readiness.message);
    }
    return {
      ...totalsOf(census.setsOf(fleet), context),
      updatedReplicas: count ? idleIn(count) + matchesIn(count) : 0,
      observedGeneration: fleet.metadata.generation,
      conditions: conditionsOf(fleet, readiness, clock.now()),
    };
  }

  const queue = queueOf(context, 'fleets', CONCURRENCY, reconcile);
  const statuses = statusQueue(context, fleets, statusOf);
  function touchFleetOf(set: GameServerSet | undefined): void {
    const key = ownerKey(set, 'Fleet');
    if (key) queue.addAfter(key, gatherMsAt(fleets.get(key)?.spec.replicas ?? 0));
  }
  fleets.onChange((before, fleet = before) => fleet && queue.add(keyOf(fleet.metadata)));
  sets.onChange((before, after) => touchFleetOf(after ?? before));
  servers.onChange((before, after) => touchFleetOf(sets.get(ownerKey(before ?? after, 'GameServerSet') ?? '')));
  startFailures.onFailure(touchFleetOf);

  return { lead: (signal) => Promise.all([queue.run(signal), statuses.run(signal)]) };
}
