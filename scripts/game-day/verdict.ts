// What the day's records add up to. No I/O and no clock.
import { SECOND } from '../../src/base/clock.js';
import { groupBy, sum } from '../../src/base/collections.js';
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

/** From the loss of the cluster's data, these minions may only finish their matches. */
export interface Fence {
  readonly nodes: readonly string[];
  /** Every server that the cluster had listed by then. */
  readonly servers: ReadonlySet<string>;
  readonly at: number;
}

/** One ticket's wait for a server. */
export interface Wait {
  readonly since: number;
  readonly ms: number;
  /** The requests that were answered with no server. */
  readonly refused: number;
  /** Those that got an error, or no answer. */
  readonly failed: number;
}

interface Records {
  readonly matches: readonly MatchRecord[];
  readonly waits: readonly Wait[];
  readonly destructions: readonly Destruction[];
}

interface Figures {
  readonly matches: number;
  readonly lost: number;
  readonly refused: number;
  readonly failed: number;
  readonly longestWaitMs: number;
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

/** Matches that were given a minion or a server from before a restore. */
export const breachesOfFence = (matches: readonly MatchRecord[], { nodes, servers, at }: Fence): string[] =>
  matches
    .filter(({ allocatedAt, node, server }) => allocatedAt > at && (nodes.includes(node) || servers.has(server)))
    .map(({ ticket, server, node }) => `${ticket} was given ${server} on ${node}, from before the restore`);

/** A wait counts where it began, and a loss where its cause was. So the figures of the acts add up to the day's. */
export function figuresOf({ matches, waits, destructions }: Records, from = 0, to = Infinity): Figures {
  const isWithin = (at: number | undefined): boolean => at !== undefined && from <= at && at < to;
  const own = waits.filter(({ since }) => isWithin(since));
  const lost = matches.filter(({ lostBecause }) => lostBecause);
  return {
    matches: matches.filter(({ allocatedAt }) => isWithin(allocatedAt)).length,
    lost: lost.filter((match) => isWithin(excuseFor(match, destructions)?.at ?? match.endedAt)).length,
    refused: sum(own, ({ refused }) => refused),
    failed: sum(own, ({ failed }) => failed),
    longestWaitMs: Math.max(0, ...own.map(({ ms }) => ms)),
  };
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
