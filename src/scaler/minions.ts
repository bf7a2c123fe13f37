// How each minion stands, for the scaler. Nothing here does I/O.
import type { Instance } from '../aws/index.js';
import type { Settings } from '../config/index.js';
import {
  closedZones,
  drainReasonOf,
  groupOf,
  hasHadAgent,
  hasSpotNotice,
  isForSize,
  isHung,
  isOnTrial,
  minionsOf,
  nodeOf,
  RETURN_MS,
  type Seen,
  zoneOf,
} from '../machines/index.js';
import { conditionOf, isNodeReady, type Node } from '../resources/core/index.js';
import { isCordoned } from '../resources/index.js';
import type { Cause, Renewals } from './due.js';

/**
 * - `booting` and `serving` minions are the group's room. One that must host a game first is `booting` until it has.
 * - An `idle` one drains because it was not needed, and may be taken back. A `leaving` one drains for `shrink`.
 * - The rest are replaced: they have `failed` to boot, are `stopped` or `silent`, have a `spot` notice, drain as
 *   `broken` and are heard again, or drain and are `outdated`.
 */
export type Standing =
  'booting' | 'serving' | 'idle' | 'leaving' | 'failed' | 'stopped' | 'silent' | 'spot' | 'broken' | 'outdated';

export interface Minion {
  readonly instance: Instance;
  readonly group: string | undefined;
  readonly zone: string;
  readonly node: Node | undefined;
  readonly standing: Standing;
  /** Means something only while it is `silent`. */
  readonly silentSince: number;
  /** Why it is to be renewed, if it is. */
  readonly due?: Cause;
  /** It may take an old minion's place, and has yet to host a game. */
  readonly isOnTrial?: boolean;
}

export const isStaying = ({ standing }: Minion): boolean => standing === 'booting' || standing === 'serving';

export const isReplaced = (minion: Minion): boolean =>
  !isStaying(minion) && minion.standing !== 'idle' && minion.standing !== 'leaving';

/** Its last word may be older than its last start, and then the silence counts from that. */
const lastHeard = (instance: Instance, node: Node | undefined): number =>
  Math.max(instance.launchedAt, Date.parse((node && conditionOf(node, 'Ready'))?.lastTransitionTime ?? '') || 0);

function standingOf(minion: Omit<Minion, 'standing'>, now: number, hasFailed: boolean): Standing {
  const { instance, node } = minion;
  if (instance.state === 'stopped' || instance.state === 'stopping') return 'stopped';
  const reason = node && drainReasonOf(node);
  const hasServed = node !== undefined && hasHadAgent(node);
  if (hasServed && !isNodeReady(node) && instance.state === 'running') {
    const isUnheard = conditionOf(node, 'Ready')?.status === 'Unknown' && now - instance.launchedAt > RETURN_MS;
    if (isUnheard || isHung(instance, node, now)) return 'silent';
  }
  if (hasSpotNotice(node) || reason === 'spot') return 'spot';
  if (reason === 'outdated' || (reason === 'idle' && minion.due)) return 'outdated';
  if (reason) return reason === 'idle' ? 'idle' : isForSize(reason) ? 'leaving' : 'broken';
  if (hasServed && !minion.isOnTrial) return 'serving';
  return hasFailed ? 'failed' : 'booting';
}

export interface History {
  /** The minions that the scaler has stopped waiting for. */
  readonly failedBoots: ReadonlySet<string>;
  /** Since when each minion that may have served has had no Node. */
  readonly nodelessSince: ReadonlyMap<string, number>;
}

export function readMinions(
  seen: Seen,
  settings: Settings,
  now: number,
  { failedBoots, nodelessSince }: History,
  renewals: Renewals,
): Minion[] {
  const closed = closedZones(seen, settings);
  return minionsOf(seen).map((instance) => {
    const node = nodeOf(seen, instance);
    const lostAt = nodelessSince.get(instance.id);
    const zone = zoneOf(instance, settings);
    const minion = {
      ...{ instance, zone, node, group: groupOf(instance) },
      silentSince: lostAt ?? lastHeard(instance, node),
      due: renewals.causes.get(instance.id),
      // No trial is run behind a person's cordon, so none can be waited for.
      isOnTrial: isOnTrial(seen, renewals, instance) && !(node && isCordoned(node)),
    };
    const own = lostAt === undefined ? standingOf(minion, now, failedBoots.has(instance.id)) : 'silent';
    // It cannot join from a zone that is cut off, and that is no fault of its boot.
    return { ...minion, standing: own === 'booting' && closed.has(zone) ? 'silent' : own };
  });
}
