// What a check saw. Each result is `ok`, or what went wrong, such as `ETIMEOUT`.
import type { Endpoint } from './dial.js';
import type { DnsNames, GameReport } from './objects.js';

export interface Skipped {
  readonly node: string;
  readonly skipped: string;
}

/** Its game never started, or did not last. So nothing is known of the other links. */
export interface Gameless {
  readonly node: string;
  readonly failed: 'start' | 'report';
  readonly why: string;
}

export interface Tried extends GameReport {
  readonly node: string;
  readonly endpoint: Endpoint;
  /** From the operator's machine. Absent if the address is not the minion's, and so was not dialled. */
  readonly dialled?: { readonly udp: string; readonly tcp: string };
  readonly allocation: string;
}

export type MinionSeen = Skipped | Gameless | Tried;

export interface Observation {
  readonly minions: readonly MinionSeen[];
  /** The master whose pod the games were to reach, if that pod ran throughout. */
  readonly master?: string;
  readonly names: DnsNames;
}
