// Tries each link on each minion, and removes what it made.
import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { SECOND, systemClock } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { KubeUpError } from '../../base/errors.js';
import { type Progress, reported } from '../../base/progress.js';
import { ifPresent, type KubeApi } from '../../kube/index.js';
import type { NetworkSurvey } from '../../provision/index.js';
import { FENCE, fenceIn } from '../../reports/fence.js';
import { ConfigMap, Deployment, isNodeReady, Node } from '../../resources/core/index.js';
import { CONTROLLER_NAME, type GameServer, hasEnded, SYSTEM_NAMESPACE } from '../../resources/index.js';
import { dial, type Endpoint } from './dial.js';
import { Games } from './games.js';
import { isMasterNode, whyClosed, whyFull } from './minions.js';
import { type GameReport, nameOn, type Orders, type Peer, reportOf, type Run } from './objects.js';
import type { MinionSeen, Observation, Skipped, Tried } from './observation.js';
import { removeLeftovers, removeRun } from './remove.js';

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

// In units of the patience. A game may be slow to get its orders, and the agent to store its report.
const REPORT_TIME = 3;
const ALLOCATION_TIME = 2;
const SPARE_MS = 30 * SECOND;

const nameOf = ({ metadata }: Node): string => metadata.name;

export async function observe(api: KubeApi, trying: Trying): Promise<Observation> {
  const { names, startMs, patienceMs, signal } = trying;
  await removeLeftovers(api, systemClock.now(), signal);
  const [{ items: nodes }, controller, fence] = await Promise.all([
    api.list(Node, { signal }),
    ifPresent(api.get(Deployment, { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_NAME }, { signal })),
    ifPresent(api.get(ConfigMap, FENCE, { signal })),
  ]);
  // The cluster's nodeImage, which each node has for its agent or its controller.
  const image = controller?.spec.template.spec.containers[0]?.image;
  if (!image) throw new KubeUpError('The cluster has no controller yet.', { remedy: 'Finish it with `kube-up up`.' });

  const lifetimeMs = startMs + (REPORT_TIME + 2 * ALLOCATION_TIME) * patienceMs + SPARE_MS;
  const run = { id: randomBytes(4).toString('hex'), image, startedAt: systemClock.now(), lifetimeMs };
  const minions = nodes.filter((node) => !isMasterNode(node));
  const open = minions.filter((node) => !whyClosed(node));
  const master = nodes.filter(isMasterNode).find(isNodeReady);
  const tried =
    open.length > 0
      ? await withGames(api, run, trying, (games, stop) =>
          tryAll(api, games, run, { open, master }, { ...trying, signal: stop }),
        )
      : { minions: [] };

  // The later entries know more.
  const seen = new Map<string, MinionSeen>();
  for (const minion of [
    ...machinesOf(await trying.survey),
    ...minions.map((node) => ({ node: nameOf(node), skipped: whyClosed(node) ?? '' })),
    ...[...fenceIn(fence).keys()].map((node) => ({ node, skipped: 'it was fenced by a restore' })),
    ...tried.minions,
  ]) {
    seen.set(minion.node, minion);
  }
  return { ...tried, names, minions: [...seen.values()].sort((a, b) => a.node.localeCompare(b.node, 'en')) };
}

const machinesOf = (survey: NetworkSurvey | undefined): Skipped[] =>
  (survey?.machines ?? [])
    .filter(({ role }) => role === 'minion')
    .map(({ id, state }) => ({ node: id, skipped: state === 'running' ? 'it has not joined' : `it is ${state}` }));

async function withGames<T>(
  api: KubeApi,
  run: Run,
  { progress, signal }: Trying,
  work: (games: Games, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const end = new AbortController();
  const stop = AbortSignal.any([end.signal, ...(signal ? [signal] : [])]);
  setMaxListeners(0, stop);
  const games = new Games(api, run, stop);
  const following = games.follow();
  try {
    return await work(games, stop);
  } finally {
    end.abort();
    await following;
    await reported(progress, 'Games removed', (update) => removeRun(api, run, update)).catch((error: unknown) => {
      if (!(error instanceof KubeUpError)) throw error;
      const text = `${error.message} What is left ends by itself within ${formatDuration(run.lifetimeMs)}, and a later check removes it.`;
      progress({ kind: 'notice', text });
    });
  }
}

async function tryAll(
  api: KubeApi,
  games: Games,
  run: Run,
  { open, master }: { readonly open: readonly Node[]; readonly master: Node | undefined },
  trying: Trying & { readonly signal: AbortSignal },
): Promise<Omit<Observation, 'names'>> {
  const { names, startMs, patienceMs, progress, signal } = trying;
  await reported(progress, 'Games started', (update) => games.start(open, master, startMs, update));
  const ring = open.flatMap((node) => games.peerOn(nameOf(node)) ?? []);
  const unstarted = open
    .map(nameOf)
    .filter((node) => !games.peerOn(node))
    .map((node) => whyUnstarted(node, games.on(node), startMs));
  // One that waits would take the next free port from a real server.
  await games.remove(unstarted.map(({ node }) => node));

  const echo = master && games.peerOn(nameOf(master));
  const endpoints = new Map(ring.map(({ node }) => [node, endpointOf(games.on(node))]));
  const reportMs = REPORT_TIME * patienceMs;
  const [dialled] = await reported(progress, 'Game ports, pod traffic and DNS tried', (update) =>
    Promise.all([
      dialAll(run, endpoints, trying),
      games.order(ordersFor(ring, echo, { names, patienceMs }), reportMs, update),
    ]),
  );
  const lastingMaster = echo && games.peerOn(echo.node)?.node;
  const reports = new Map<string, GameReport>();
  const silent: MinionSeen[] = [];
  for (const { node } of ring) {
    const game = games.on(node);
    const report = game && !hasEnded(game) && reportOf(game);
    if (report) reports.set(node, report);
    else
      silent.push({
        node,
        failed: 'report',
        why: whyEnded(game) ?? `It said nothing through the SDK for ${formatDuration(reportMs)}.`,
      });
  }

  // Last, since a game ends with its match, and its neighbour must have tried it by then.
  const allocations = await reported(progress, 'Allocations tried', (update) =>
    games.allocate([...reports.keys()], ALLOCATION_TIME * patienceMs, update),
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
