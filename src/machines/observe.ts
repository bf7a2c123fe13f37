// Reads what the planner needs, from EC2 and from Kubernetes.
import pLimit from 'p-limit';
import { type Aws, findInstances, getInstances, type Instance, isAlive } from '../aws/index.js';
import type { Clock } from '../base/clock.js';
import { KubeUpError } from '../base/errors.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { anySignal } from '../base/signals.js';
import { type KubeApi, type Query, WatchCache } from '../kube/index.js';
import { FENCE, fenceIn } from '../reports/fence.js';
import { AGENT_APP } from '../resources/agent.js';
import { ConfigMap, Node, Pod, Secret } from '../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../resources/index.js';
import { contentsOf } from './drain.js';
import { FENCE_QUERY } from './fenced.js';
import { JOIN_TOKENS, TOKEN_SECRET_PREFIX } from './join.js';
import { needsContents } from './plan.js';
import type { ClusterState, Seen, Wanted } from './plan-inputs.js';
import { idsOf } from './remove.js';
import { ownedBy } from './tags.js';

const NODES_AT_ONCE = 8;
const AGENTS = { namespace: SYSTEM_NAMESPACE, labelSelector: `${AGENT_APP.label}=${AGENT_APP.value}` };

/** That a search does not show an instance is no evidence that it is gone, so those are asked for by id. */
export function lookUpUnlisted(aws: Aws, listed: readonly Instance[], ids: readonly string[]): Promise<Instance[]> {
  const known = new Set(listed.map(({ id }) => id));
  return getInstances(
    aws,
    ids.filter((id) => !known.has(id)),
  );
}

/** A search can miss a fresh instance, also after it has shown it. So one that was `known` to be alive is kept. */
export async function readInstances(aws: Aws, name: string, known: readonly Instance[]): Promise<Instance[]> {
  const listed = await findInstances(aws, ownedBy(name));
  const alive = new Map(known.filter(isAlive).map((instance) => [instance.id, instance]));
  const found = await lookUpUnlisted(aws, listed, [...alive.keys()]);
  // Tags can trail the instance that they were made with.
  const tagged = found.map((instance) => ({ ...instance, tags: alive.get(instance.id)?.tags ?? instance.tags }));
  const byId = new Map([...alive.values(), ...tagged, ...listed].map((instance) => [instance.id, instance]));
  return [...byId.values()].sort((a, b) => a.id.localeCompare(b.id));
}

/** The Nodes whose instances are gone. A machine that someone joined by hand is not judged. */
export async function staleAmong(
  aws: Aws,
  nodes: ClusterState['nodes'],
  listed: readonly Instance[],
): Promise<string[]> {
  const ids = [...nodes.keys()].filter((name) => /^i-[0-9a-f]{8,17}$/.test(name));
  const instances = [...listed, ...(await lookUpUnlisted(aws, listed, ids))];
  const alive = new Set(instances.filter(isAlive).map(({ id }) => id));
  return ids.filter((id) => !alive.has(id));
}

/** Gives every object of a kind. */
export type Lister = <T extends KubeObject>(kind: Kind<T>, query?: Query) => Promise<Iterable<T>>;

export const freshLister =
  (api: KubeApi, signal?: AbortSignal): Lister =>
  async (kind, query) =>
    (await api.list(kind, { ...query, signal })).items;

/**
 * Lists each kind once and then watches it, so that a look costs nothing however large the cluster is. After any
 * failure of a watch it lists each time, which shows an API server that is away.
 */
export function watchingLister(api: KubeApi, clock: Clock, until: AbortSignal): Lister {
  const broken = new AbortController();
  const signal = anySignal(until, broken.signal);
  const caches = new Map<Kind, unknown>();
  return async <T extends KubeObject>(kind: Kind<T>, query?: Query) => {
    if (signal.aborted) return freshLister(api, until)(kind, query);
    let cache = caches.get(kind) as WatchCache<T> | undefined;
    if (!cache) {
      caches.set(
        kind,
        (cache = new WatchCache(api, kind, { ...query, clock, onError: (error) => broken.abort(error) })),
      );
      void cache.run(signal);
    }
    await cache.synced(signal);
    return cache.values();
  };
}

export async function readCluster(list: Lister): Promise<ClusterState> {
  // With no word, no fenced minion is removed, and the others can still be tended.
  const fence = list(ConfigMap, FENCE_QUERY).catch((error: unknown) => {
    if (error instanceof KubeUpError) return [];
    throw error;
  });
  return stateOfCluster(...(await Promise.all([list(Node), list(Pod, AGENTS), list(Secret, JOIN_TOKENS), fence])));
}

export function stateOfCluster(
  nodes: Iterable<Node>,
  agents: Iterable<Pod>,
  tokens: Iterable<Secret>,
  configMaps: Iterable<ConfigMap>,
): ClusterState {
  const runs = ({ metadata, status }: Pod): boolean =>
    !metadata.deletionTimestamp && status?.containerStatuses?.[0]?.state?.running !== undefined;
  return {
    nodes: new Map([...nodes].map((node) => [node.metadata.name, node])),
    agents: new Set([...agents].filter(runs).flatMap(({ spec }) => spec.nodeName ?? [])),
    joinTokens: new Set([...tokens].map(({ metadata }) => metadata.name.slice(TOKEN_SECRET_PREFIX.length))),
    contents: new Map(),
    fence: fenceIn([...configMaps].find(({ metadata }) => metadata.name === FENCE.name)),
  };
}

export const readContents = async (api: KubeApi, nodes: readonly string[]): Promise<ClusterState['contents']> =>
  new Map(await pLimit(NODES_AT_ONCE).map(nodes, async (name) => [name, await contentsOf(api, name)] as const));

/** Adds what the nodes hold, for those where the planner needs it. It is always read afresh. */
export async function withContents(api: KubeApi | undefined, seen: Seen, wanted: Wanted): Promise<Seen> {
  if (!api || !seen.cluster) return seen;
  const needed = seen.instances.filter((instance) => needsContents(seen, wanted, instance));
  return { ...seen, cluster: { ...seen.cluster, contents: await readContents(api, idsOf(needed)) } };
}
