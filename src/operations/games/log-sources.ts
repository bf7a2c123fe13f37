// Whose logs a typed name means.
import { KubeUpError } from '../../base/errors.js';
import type { KubeObject } from '../../base/kube-object.js';
import { ifPresent, isForbidden, type KubeApi, Lease } from '../../kube/index.js';
import { endedReport, newestFirst } from '../../reports/ended.js';
import { failsToStart, fleetReport, stuckReasonOf } from '../../reports/fleets.js';
import { namesOfObject, shortName } from '../../reports/names.js';
import type { EndedServerReport } from '../../reports/types.js';
import { Pod } from '../../resources/core/index.js';
import {
  cannotRun,
  type EndedServer,
  Fleet,
  GameServer,
  hasEnded,
  hasFailed,
  isDnsName,
  isStarting,
  ownerOf,
  SYSTEM_NAMESPACE,
} from '../../resources/index.js';
import { type Scope, serversWithFleets } from '../owners.js';
import { likeliest, matching, pickByPrefix } from '../prefix.js';
import { distinct, endedIfKept, lastFailedStart } from './ended.js';

export interface LogSources {
  readonly pods: readonly Pod[];
  readonly isFleet: boolean;
  /** The server itself if it has ended, or the one that speaks for the fleet. */
  readonly ended?: EndedServerReport;
  /** For a fleet that fails to start: whose lines these are. */
  readonly notice?: string;
}

/** A server or a fleet that only the records know. */
interface Former extends KubeObject {
  readonly ended: EndedServerReport;
  readonly isFleet: boolean;
}

const isFormer = (object: KubeObject): object is Former => 'ended' in object;

export async function findLogSources(api: KubeApi, typed: string, scope: Scope): Promise<LogSources> {
  const [{ items: fleets }, members, { items: pods }] = await Promise.all([
    api.list(Fleet, scope),
    serversWithFleets(api, scope),
    api.list(Pod, scope),
  ]);
  const servers = members.map(({ server }) => server);
  const programs = await programsByPod(api, pods, scope.signal);
  const namesOf = (object: KubeObject): string[] => [...namesOfObject(object), ...(programs.get(object) ?? [])];
  const live = matching<KubeObject>(typed, [...fleets, ...servers, ...pods], namesOf);
  const isWhole = live.some((object) => namesOf(object).includes(typed));
  const former = isWhole ? [] : formerOnes(await recordsFor(api, typed, live.length > 0, scope));
  const candidates = likeliest<KubeObject>(typed, [fleets, servers, pods, ...former], namesOf);
  const picked = pickByPrefix('game server, fleet or pod', typed, candidates, namesOf);
  if (isFormer(picked)) return { pods: [], isFleet: picked.isFleet, ended: picked.ended };
  if (picked.kind === Pod.kind) return { pods: [picked as Pod], isFleet: false };

  const podsOf = (some: readonly GameServer[]): Pod[] => {
    const uids = new Set(some.map(({ metadata }) => metadata.uid));
    return pods.filter((pod) => uids.has(ownerOf(pod, GameServer.kind)?.uid));
  };
  const isFleet = picked.kind === Fleet.kind;
  const own = members
    .filter(({ server, fleet }) => (isFleet ? fleet?.uid === picked.metadata.uid : server === picked))
    .map(({ server }) => server);
  const sources = isFleet
    ? await ofFleet(api, picked as Fleet, own, podsOf, scope)
    : { pods: podsOf(own), isFleet, ended: await recordOf(api, picked as GameServer, scope) };
  if (sources.pods.length > 0 || sources.ended) return sources;
  const why = own.find(({ status }) => status.message)?.status.message ?? '';
  throw new KubeUpError(`The ${picked.kind} ${picked.metadata.name} has no pod, and so no log. ${why}`.trim(), {
    remedy: 'See what it waits for with `kube-up status`.',
  });
}

/** If something live starts with the name, only a record's whole name can come before that, so few are read. */
async function recordsFor(api: KubeApi, typed: string, startsLive: boolean, scope: Scope): Promise<EndedServer[]> {
  if (!startsLive) return endedIfKept(api, scope);
  const name = typed.slice(typed.indexOf('/') + 1);
  if (!isDnsName(name)) return [];
  const lists = ['fleet', 'server'].map((field) => endedIfKept(api, scope, `spec.${field}=${name}`));
  return (await Promise.all(lists)).flat();
}

/** The fleets of these records, and then their servers. */
function formerOnes(records: readonly EndedServer[]): Former[][] {
  const all = records.map(endedReport).sort(newestFirst);
  const named = (name: string, ended: EndedServerReport, isFleet: boolean): Former => ({
    metadata: { name, namespace: ended.namespace },
    ended,
    isFleet,
  });
  const fleets = failuresFirst(all).flatMap((ended) => (ended.fleet ? [named(ended.fleet, ended, true)] : []));
  return [distinct(fleets), distinct(all.map((ended) => named(ended.name, ended, false)))];
}

const failuresFirst = (all: readonly EndedServerReport[]): EndedServerReport[] =>
  all.toSorted((a, b) => Number(b.outcome === 'failed') - Number(a.outcome === 'failed') || newestFirst(a, b));

async function recordOf(api: KubeApi, server: GameServer, { signal }: Scope): Promise<EndedServerReport | undefined> {
  if (!hasEnded(server)) return undefined;
  const { name, namespace, creationTimestamp } = server.metadata;
  const records = await endedIfKept(api, { namespace, signal }, `spec.server=${name}`);
  return records.map(endedReport).find(({ createdAt }) => createdAt === creationTimestamp);
}

/** While a fleet's new servers cannot start, the lines of its healthy ones would only mislead. */
async function ofFleet(
  api: KubeApi,
  fleet: Fleet,
  servers: readonly GameServer[],
  podsOf: (servers: readonly GameServer[]) => Pod[],
  { signal }: Scope,
): Promise<LogSources> {
  if (failsToStart(fleet) || cannotRun(stuckReasonOf(fleet))) {
    const ended = await lastFailedStart(api, fleet, signal);
    const pods = podsOf(servers.filter((server) => isStarting(server) || (!ended && hasFailed(server))));
    const fails = `The fleet ${shortName(fleet.metadata)} fails to start`;
    if (ended || pods.length > 0) {
      const notice = `${fails}, so its healthy servers are left out. For one of those, give its name.`;
      return { pods, isFleet: true, ended, notice };
    }
    const notice = `${fails}: ${fleetReport(fleet).message}\nNo failed server is on record, so these are its others. If the controller is of an earlier release, \`kube-up up\` upgrades it.`;
    return { pods: podsOf(servers), isFleet: true, notice };
  }
  const pods = podsOf(servers);
  // Servers that wait for room have a better explanation than one that ended earlier.
  if (servers.length > 0) return { pods, isFleet: true };
  const { name, namespace } = fleet.metadata;
  const records = await endedIfKept(api, { namespace, signal }, `spec.fleet=${name}`);
  return { pods, isFleet: true, ended: failuresFirst(records.map(endedReport))[0] };
}

/** Gives the names `controller`, `scaler` and `backup` to one pod each: the leader, or else one that has started. */
async function programsByPod(
  api: KubeApi,
  pods: readonly Pod[],
  signal?: AbortSignal,
): Promise<Map<KubeObject, string[]>> {
  const programs = new Map<KubeObject, string[]>();
  for (const program of ['controller', 'scaler', 'backup']) {
    const lease = { namespace: SYSTEM_NAMESPACE, name: `kube-up-${program}` };
    const own = pods.filter(
      ({ metadata }) => metadata.namespace === lease.namespace && metadata.name.startsWith(`${lease.name}-`),
    );
    const held = own.length > 1 ? await ifPresent(api.get(Lease, lease, { signal })).catch(unlessForbidden) : undefined;
    const pod =
      own.find(({ metadata }) => metadata.name === held?.spec.holderIdentity) ??
      own.find(({ status }) => status?.phase === 'Running') ??
      own[0];
    if (pod) programs.set(pod, [program]);
  }
  return programs;
}

/** Someone who may read pods but no lease must still get a game's log. */
function unlessForbidden(error: unknown): undefined {
  if (!isForbidden(error)) throw error;
}
