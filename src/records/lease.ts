// One parameter of the lock, and the pure decisions about it.
import * as z from 'zod';
import { CLOCK_SKEW_MS, type Parameter } from '../aws/index.js';
import { SECOND } from '../base/clock.js';
import { timestampOf } from '../base/timestamp.js';
import { parseRecord } from './schemas.js';
import { pathOfCluster } from './store.js';

/** A lease that has gone unrenewed for this long is free. */
export const LEASE_MS = 30 * SECOND;

const holding = z.object({
  /** Tells our own write from a rival's, after a lost reply. */
  id: z.string(),
  command: z.string(),
  caller: z.string(),
  host: z.string(),
  since: z.number(),
  renewedAt: z.number(),
  released: z.boolean(),
});

export type Holding = z.infer<typeof holding>;

export interface Lease {
  readonly name: string;
  readonly number: number;
  /** Absent if the parameter holds something else. */
  readonly holding: Holding | undefined;
}

export const lockPath = (cluster: string): string => `${pathOfCluster(cluster)}/lock`;

/** Highest first. */
export function leasesIn(parameters: readonly Parameter[]): Lease[] {
  return parameters
    .map((parameter) => ({
      name: parameter.name,
      number: Number(/\/lock\/(\d+)$/.exec(parameter.name)?.[1]),
      holding: parseRecord(holding, parameter),
    }))
    .filter(({ number }) => Number.isSafeInteger(number))
    .sort((a, b) => b.number - a.number);
}

export interface Watcher {
  readonly host: string;
  readonly now: number;
  /** When this renewal was first seen, by the watcher's own clock. */
  readonly seenAt: number;
}

/** Another machine's clock may be wrong, so its lease must be seen to stand still. */
export function isHeld({ released, host, renewedAt }: Holding, watcher: Watcher): boolean {
  if (released || watcher.now - watcher.seenAt >= LEASE_MS) return false;
  return watcher.now - renewedAt < LEASE_MS + (host === watcher.host ? 0 : CLOCK_SKEW_MS);
}

export function describeHolding({ command, caller, host, since }: Holding): string {
  return `${caller} on ${host} has been running ${command} since ${timestampOf(since)}`;
}
