// How many minions each group has and should have. Nothing here does I/O.
import type { Instance } from '../aws/index.js';
import { UsageError } from '../base/errors.js';
import type { NodeGroup, Settings } from '../config/index.js';
import { AGENT_ANNOTATIONS } from '../resources/agent.js';
import { isDraining } from './cluster/drain.js';
import type { Resize } from './store/records.js';
import { minionsIn } from './survey/inventory.js';
import type { Survey } from './survey/survey.js';
import { groupOf } from './tags.js';

export interface Headcount {
  readonly staying: readonly Instance[];
  /** Chosen by a `shrink` that has yet to remove them. */
  readonly draining: readonly Instance[];
}

export type Seen = Pick<Survey, 'inventory' | 'cluster'>;

export function isLeaving({ cluster }: Seen, { id }: Instance): boolean {
  const node = cluster?.nodes.get(id);
  return node !== undefined && isDraining(node);
}

export function headcount(seen: Seen, group: string): Headcount {
  const members = minionsIn(seen.inventory).filter((minion) => groupOf(minion) === group);
  return {
    staying: members.filter((minion) => !isLeaving(seen, minion)),
    draining: members.filter((minion) => isLeaving(seen, minion)),
  };
}

export interface Shortage {
  readonly group: NodeGroup;
  readonly takeBack: readonly Instance[];
  readonly launch: number;
}

/** A draining minion is taken back before one is launched, unless AWS is about to take it. */
export function shortageOf(seen: Seen, group: NodeGroup): Shortage {
  const { staying, draining } = headcount(seen, group.name);
  const missing = Math.max(0, group.size - staying.length);
  const takeBack = draining
    .filter(({ id }) => !seen.cluster?.nodes.get(id)?.metadata.annotations?.[AGENT_ANNOTATIONS.spotInterruption])
    .slice(0, missing);
  return { group, takeBack, launch: missing - takeBack.length };
}

export const shortagesOf = (seen: Seen, { groups }: Settings): Shortage[] =>
  groups.map((group) => shortageOf(seen, group));

export const withSize = (settings: Settings, name: string, size: number): Settings => ({
  ...settings,
  groups: settings.groups.map((group) => (group.name === name ? { ...group, size } : group)),
});

export interface Amount {
  readonly count?: number;
  readonly to?: number;
  readonly nodes?: readonly string[];
}

export function checkAmounts({ count, to, nodes }: Amount): void {
  if ([count, to, nodes?.[0]].filter((given) => given !== undefined).length > 1) {
    throw new UsageError('Give only one of a number, --to and --node.');
  }
  if (count !== undefined && !(Number.isSafeInteger(count) && count >= 1)) {
    throw new UsageError(`The number of minions must be a whole number from 1, not ${count}.`);
  }
  if (to !== undefined && !(Number.isSafeInteger(to) && to >= 0)) {
    throw new UsageError(`--to must be a whole number from 0, not ${to}.`);
  }
}

export interface Standing {
  /** The stored size. */
  readonly size: number;
  readonly staying: number;
  /** This group's unfinished change of size. */
  readonly unfinished: Resize | undefined;
}

/** The same `grow` again finishes the first. Any other counts from the minions that there are. */
export function grownSize(
  { size, staying, unfinished }: Standing,
  { count = 1, to }: Amount,
): { size: number; resumes: boolean } {
  if (to !== undefined) return { size: to, resumes: false };
  if (unfinished?.command === 'grow' && unfinished.count === count) return { size, resumes: true };
  const base = unfinished?.command === 'grow' ? staying : Math.max(size, staying);
  return { size: base + count, resumes: false };
}
