// The order of a check: start the games, try the network, and allocate.
import { SECOND } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { type Progress, reported } from '../../base/progress.js';
import type { KubeApi } from '../../kube/index.js';
import type { NetworkSurvey } from '../../provision/index.js';
import { Node } from '../../resources/core/index.js';
import { type GameServer, hasEnded } from '../../resources/index.js';
import { dial, type Endpoint } from './dial.js';
import type { Games } from './games.js';
import { nameOf, whyClosed, whyFull } from './minions.js';
import { type GameReport, nameOn, type Orders, type Peer, reportOf, type Run } from './objects.js';
import type { MinionSeen, Observation, Tried } from './observation.js';

export interface Trying {
  readonly names: Observation['names'];
  /** It is awaited only before an address is dialled. Nothing, without AWS. */
  readonly survey: Promise<NetworkSurvey | undefined>;
  /** How long a game may take to start. */
  readonly startMs: number;
  /** How long a link is tried before it counts as broken. */
  readonly patienceMs: number;
  readonly progress: Progress;
  readonly signal?: AbortSignal;
}

// A busy master takes longer over many games, which is no fault of a minion.
const MS_PER_GAME = 200;
const SPARE_MS = 30 * SECOND;

/** How long each stage may take, and a lifetime for the games that outlasts them all. */
export function limitsFor(
  { startMs, patienceMs }: Trying,
  games: number,
): Record<'startMs' | 'reportMs' | 'allocationMs' | 'lifetimeMs', number> {
  const forSize = Math.floor((games * MS_PER_GAME) / SECOND) * SECOND;
  // A game may be slow to get its orders, and the agent to store its report.
  const [reportMs, allocationMs] = [3 * patienceMs + forSize, 2 * patienceMs + forSize];
  // An allocation has that long to be answered, and as long to be heard of. The writes between the stages take time too.
  const lifetimeMs = startMs + forSize + reportMs + 2 * allocationMs + SPARE_MS + forSize;
  return { startMs: startMs + forSize, reportMs, allocationMs, lifetimeMs };
}

export async function tryLinks(
  api: KubeApi,
  games: Games,
  run: Run,
  { open, master }: { readonly open: readonly Node[]; readonly master: Node | undefined },
  trying: Trying & { readonly signal: AbortSignal },
): Promise<Omit<Observation, 'names'>> {
  const { names, patienceMs, progress, signal } = trying;
  const { startMs, reportMs, allocationMs } = limitsFor(trying, open.length);
  const givenUp = await reported(progress, 'Games started', (update) => games.start(open, master, startMs, update));
  const ring = open.map(nameOf).flatMap((node) => (givenUp.has(node) ? [] : (games.peerOn(node) ?? [])));
  const unstarted = open
    .map(nameOf)
    .filter((node) => !ring.some((peer) => peer.node === node))
    .map((node) => whyUnstarted(node, givenUp.get(node) ?? games.on(node), startMs));

  const echo = master && games.peerOn(nameOf(master));
  const endpoints = new Map(ring.map(({ node }) => [node, endpointOf(games.on(node))]));
  const [dialled] = await reported(progress, 'Game ports, pod traffic and DNS tried', (update) =>
    Promise.all([
      dialAll(run, endpoints, trying),
      games.order(ordersFor(ring, echo, { names, patienceMs }), reportMs, update),
    ]),
  );
  const lastingMaster = echo && games.peerOn(echo.node)?.node;
  const reports = new Map<string, GameReport>();
  const mute = `It said nothing through the SDK for ${formatDuration(reportMs)}.`;
  const silent: MinionSeen[] = [];
  for (const { node } of ring) {
    const game = games.on(node);
    const report = game && !hasEnded(game) && reportOf(game);
    if (report) reports.set(node, report);
    else silent.push({ node, failed: 'report', why: whyEnded(game) ?? mute });
  }

  // Last, since a game ends with its match, and its neighbour must have tried it by then.
  const allocations = await reported(progress, 'Allocations tried', (update) =>
    games.allocate([...reports.keys()], allocationMs, update),
  );
  const tried = [...endpoints].flatMap(([node, endpoint]): Tried[] => {
    const [report, allocation] = [reports.get(node), allocations.get(node)];
    return report && allocation ? [{ node, endpoint, dialled: dialled.get(node), allocation, ...report }] : [];
  });

  // Our games keep no minion from a drain, so one may have left meanwhile. That breaks no link.
  const now = new Map((await api.list(Node, { signal })).items.map((node) => [nameOf(node), node]));
  const minions = [...unstarted, ...silent, ...tried].map((minion) => {
    const skipped = whyClosed(now.get(minion.node));
    return skipped ? { node: minion.node, skipped } : minion;
  });
  return { minions, master: lastingMaster };
}

/** Each game tries the next one and the master's pod, so the work grows no faster than the cluster. */
function ordersFor(ring: readonly Peer[], echo: Peer | undefined, common: Omit<Orders, 'peers'>): Map<string, Orders> {
  const peersOf = (n: number): Peer[] =>
    [ring[(n + 1) % ring.length], echo].flatMap((peer) => (peer && peer !== ring[n] ? peer : []));
  return new Map(ring.map(({ node }, n) => [node, { ...common, peers: peersOf(n) }]));
}

const endpointOf = (game: GameServer | undefined): Endpoint => ({
  address: game?.status.address ?? '',
  port: game?.status.ports?.[0]?.port ?? 0,
});

/** An address that AWS says is not the minion's may be a stranger's by now. */
async function dialAll(
  run: Run,
  endpoints: ReadonlyMap<string, Endpoint>,
  { survey, patienceMs, signal }: Trying & { readonly signal: AbortSignal },
): Promise<Map<string, Tried['dialled']>> {
  const machines = new Map((await survey)?.machines.map(({ id, publicIp }) => [id, publicIp]));
  const own = [...endpoints].filter(([node, { address }]) => !machines.has(node) || machines.get(node) === address);
  const dials = own.map(
    async ([node, at]) => [node, await dial(nameOn(run, node), at, { withinMs: patienceMs, signal })] as const,
  );
  return new Map(await Promise.all(dials));
}

function whyEnded(game: GameServer | undefined): string | undefined {
  return game && !hasEnded(game) ? undefined : (game?.status.message ?? 'It was deleted.');
}

function whyUnstarted(node: string, game: GameServer | undefined, startMs: number): MinionSeen {
  const skipped = game && whyFull(game);
  if (skipped) return { node, skipped };
  const late = `It is still ${game?.status.state} after ${formatDuration(startMs)}.`;
  return { node, failed: 'start', why: whyEnded(game) ?? game?.status.message ?? late };
}
