// What the day's records add up to. No I/O and no clock.
import { SECOND } from '../../src/base/clock.js';
import { groupBy } from '../../src/base/collections.js';
import { type GameServer, hasEnded } from '../../src/resources/index.js';

/** The look-ups and the calls to a Service that a game made during one match. */
export interface Errands {
  readonly done: number;
  /** The first. */
  readonly failure?: string;
}

export interface MatchRecord {
  readonly ticket: string;
  readonly server: string;
  readonly node: string;
  readonly address: string;
  readonly port: number;
  readonly allocatedAt: number;
  /** When its player was last answered. */
  readonly heardAt?: number;
  /** When its player began to leave, or gave up. */
  readonly endedAt?: number;
  readonly lostBecause?: string;
  /** As of the last answer. */
  readonly errands?: Errands;
}

export interface Destruction {
  readonly node: string;
  readonly how: string;
  readonly at: number;
}

// A match that had been silent for longer than this was lost before its machine was.
const LAST_TURN_MS = 10 * SECOND;

/** The destruction that accounts for a lost match, if one does. */
export function excuseFor(match: MatchRecord, destructions: readonly Destruction[]): Destruction | undefined {
  const { node, allocatedAt, heardAt = allocatedAt, endedAt = Infinity } = match;
  return destructions.find((one) => one.node === node && one.at <= endedAt && one.at <= heardAt + LAST_TURN_MS);
}

/** Nothing excuses these: a game that could still tell its player of the failure had a machine. */
export const failedErrands = (matches: readonly MatchRecord[]): string[] =>
  matches.flatMap(({ ticket, node, errands }) =>
    errands?.failure ? [`${ticket} on ${node} failed in ${errands.failure}`] : [],
  );

/** Matches that were given a server, or an address and port, while another match had it. */
export function doubleBookings(matches: readonly MatchRecord[]): string[] {
  const inOrder = matches.toSorted((a, b) => a.allocatedAt - b.allocatedAt);
  const holders = [
    ...groupBy(inOrder, ({ server }) => server),
    ...groupBy(inOrder, ({ address, port }) => `${address}:${port}`),
  ];
  return holders.flatMap(([what, users]) =>
    users.flatMap(({ ticket, allocatedAt }, n) => {
      const earlier = users.slice(0, n).find(({ endedAt = Infinity }) => endedAt > allocatedAt);
      return earlier ? [`${what} was given to ${ticket} while ${earlier.ticket} had it`] : [];
    }),
  );
}

/** Live servers that have the same port on one node. */
export function sharedPorts(servers: Iterable<GameServer>): string[] {
  const claims = [...servers]
    .filter((server) => !hasEnded(server) && server.status.nodeName)
    .flatMap(({ metadata, status }) => (status.ports ?? []).map(({ port }) => ({ ...metadata, ...status, port })));
  return [...groupBy(claims, ({ nodeName, port }) => `Port ${port} of ${nodeName}`)]
    .filter(([, holders]) => holders.length > 1)
    .map(([what, holders]) => `${what} is held by ${holders.map(({ name }) => name).join(' and ')}`);
}
