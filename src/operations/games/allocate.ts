import { randomUUID } from 'node:crypto';
import { SECOND, systemClock } from '../../base/clock.js';
import { KubeUpError, UsageError } from '../../base/errors.js';
import { done, notYet } from '../../base/wait.js';
import { type Draft, type KubeApi, KubeApiError, waitOnCluster } from '../../kube/index.js';
import type { AllocatedServer } from '../../reports/types.js';
import { conditionOf } from '../../resources/core/index.js';
import {
  type AllocationStatus,
  ANNOTATIONS,
  Fleet,
  GameServerAllocation,
  isMultiCluster,
  LABELS,
  MULTI_CLUSTER_CAUSES,
  type SecondServers,
  secondServersIn,
} from '../../resources/index.js';
import { isAllocation, readManifests } from '../manifests/parse.js';
import type { Scope } from '../owners.js';
import { wholeRef } from '../prefix.js';
import { findFleet } from './fleets.js';

interface AllocationOptions extends Scope {
  /** Its name, or a unique prefix. */
  readonly fleet: string;
  readonly requestId?: string;
  /** Put on the server, for its game to read. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  /** Makes it a multi-cluster request, by the policies that have these labels. The fleet's name must then be whole. */
  readonly policies?: Readonly<Record<string, string>>;
}

export async function allocateFromFleet(api: KubeApi, options: AllocationOptions): Promise<AllocatedServer> {
  const { requestId, labels, annotations, policies, signal } = options;
  const specFor = (fleet: string): GameServerAllocation['spec'] => ({
    selectors: [{ matchLabels: { [LABELS.fleet]: fleet } }],
    metadata: { labels, annotations },
  });
  if (policies) {
    // The fleet may exist only in other clusters, so it is not looked up.
    const { name, namespace } = wholeRef(options.fleet, options.namespace);
    const spec = {
      ...specFor(name),
      multiClusterSetting: { enabled: true, policySelector: { matchLabels: policies } },
    };
    const ids = requestId === undefined ? undefined : { [ANNOTATIONS.requestId]: requestId };
    return sendAllocation(api, { metadata: { annotations: ids }, spec }, { namespace, signal });
  }
  const { metadata } = await findFleet(api, options.fleet, { namespace: options.namespace, signal });
  const { name: fleet, namespace = 'default' } = metadata;
  const reply = await sendUntilAnswered(api, { metadata: { namespace }, spec: specFor(fleet) }, requestId, signal);
  if (reply.status?.state !== 'Allocated') throw noServerError(await api.get(Fleet, metadata, { signal }));
  return allocatedServer(reply.status, namespace);
}

interface Sending {
  readonly requestId: string;
  /** No cluster can have seen the id before. */
  readonly isFirst: boolean;
}

interface Reply extends Sending {
  readonly status: AllocationStatus | undefined;
}

/** The request gets an id, so repeating it after a lost reply is safe. */
function sendUntilAnswered(
  api: KubeApi,
  { metadata, ...rest }: Draft<GameServerAllocation>,
  givenId: string | undefined,
  signal?: AbortSignal,
): Promise<Reply> {
  const requestId = givenId ?? randomUUID();
  const annotations = { ...metadata.annotations, [ANNOTATIONS.requestId]: requestId };
  const request = { ...rest, metadata: { ...metadata, annotations } };
  const remedy = `Run \`kube-up status\`. ${howToRepeat(requestId)}`;
  const waiting = { withinMs: 30 * SECOND, clock: systemClock, signal, remedy };
  let sends = 0;
  return waitOnCluster('the controller to allocate a server', waiting, async () => {
    const sending = { requestId, isFirst: sends++ === 0 && givenId === undefined };
    const { status } = await api
      .create(GameServerAllocation, request, { signal, timeoutMs: 15 * SECOND })
      .catch((error: unknown) => Promise.reject(explainAcrossClusters(error, sending)));
    if (status?.state === 'Contention') return notYet('every pick was lost to another writer');
    return done({ status, ...sending });
  });
}

const howToRepeat = (requestId: string): string =>
  `To try again without taking a second server, give the request id ${requestId}.`;

/** A cluster that could not be asked matters only if it may have seen this id. */
const thatMatter = (seconds: SecondServers, { isFirst }: Sending): SecondServers =>
  Object.fromEntries(Object.entries(seconds).filter(([, reason]) => !isFirst || reason !== 'NotAsked'));

function withDoubts(remedy: string, seconds: SecondServers, sending: Sending): string {
  const clusters = Object.keys(thatMatter(seconds, sending)).join(', ');
  return clusters
    ? `${remedy} A server for this request may exist in ${clusters}. ${howToRepeat(sending.requestId)}`
    : remedy;
}

/** These are not for waiting out: the controller has already tried every cluster, or never will. */
function explainAcrossClusters(cause: unknown, sending: Sending): Error {
  if (!(cause instanceof KubeApiError)) return cause as Error;
  if (cause.causes.some(({ field }) => field === 'spec.multiClusterSetting.enabled')) {
    const remedy = 'Run `kube-up up`, which upgrades it.';
    return new KubeUpError("This cluster's controller is too old for multi-cluster allocation.", { cause, remedy });
  }
  const said = (wanted: string): string | undefined => cause.causes.find(({ reason }) => reason === wanted)?.message;
  const failure = said(MULTI_CLUSTER_CAUSES.failed);
  if (failure === undefined) return cause;
  const seconds = JSON.parse(said(MULTI_CLUSTER_CAUSES.secondServer) ?? '{}') as SecondServers;
  const remedy = withDoubts('See the policies with "kubectl get gsap -A -o wide".', seconds, sending);
  return new KubeUpError(`${failure}.`, { cause, remedy });
}

function noServerError(fleet: Fleet): KubeUpError {
  const { allocatedReplicas = 0, readyReplicas = 0 } = fleet.status ?? {};
  const sizes = `${fleet.spec.replicas} wanted, ${allocatedReplicas} Allocated, ${readyReplicas} Ready`;
  const condition = conditionOf(fleet, 'Ready');
  const cause = condition?.status === 'False' && condition.message ? ` ${condition.message}` : '';
  return new KubeUpError(`The fleet ${fleet.metadata.name} has no server to hand out (${sizes}).${cause}`, {
    remedy: 'Wait for a server to get Ready on a node that is not cordoned, or raise the replicas of the fleet.',
  });
}

export async function readAllocation(path: string, signal?: AbortSignal): Promise<Draft<GameServerAllocation>> {
  const [manifest, ...others] = await readManifests([path], { signal });
  if (manifest && isAllocation(manifest.object) && others.length === 0) {
    return manifest.object as Draft<GameServerAllocation>;
  }
  throw new UsageError(`${path} must hold one GameServerAllocation, and nothing else.`);
}

export async function sendAllocation(
  api: KubeApi,
  request: Draft<GameServerAllocation>,
  options: Scope,
): Promise<AllocatedServer> {
  const namespace = options.namespace ?? request.metadata.namespace ?? options.usualNamespace ?? 'default';
  const placed = { ...request, metadata: { ...request.metadata, namespace } };
  const idIn = (marks?: Record<string, string>): string | undefined => marks?.[ANNOTATIONS.requestId] || undefined;
  const ownId = idIn(request.metadata.annotations) ?? idIn(request.spec?.metadata?.annotations);
  const { status, ...sending } = await sendUntilAnswered(api, placed, ownId, options.signal);
  // In any other reply, these annotations could only be a caller's own.
  const marks = isMultiCluster(request.spec ?? {}) ? status : undefined;
  const seconds = marks ? secondServersIn(marks) : {};
  if (status?.state !== 'Allocated') {
    const remedy = `Compare its selectors with \`kube-up list servers\`${marks ? ' in each cluster' : ''}.`;
    throw new KubeUpError(`No server was allocated: the request came back ${status?.state}.`, {
      remedy: withDoubts(remedy, seconds, sending),
    });
  }
  const { annotations = {} } = marks?.metadata ?? {};
  return {
    ...allocatedServer(status, annotations[ANNOTATIONS.sourceNamespace] ?? namespace),
    cluster: annotations[ANNOTATIONS.sourceCluster] ?? null,
    secondServerPossible: thatMatter(seconds, sending),
  };
}

function allocatedServer(status: AllocationStatus, namespace: string): AllocatedServer {
  const { gameServerName, address = '', nodeName = '', source } = status;
  const ports = (status.ports ?? []).map(({ name = '', port }) => ({ name, port }));
  return { gameServerName, namespace, address, nodeName, ports, source, cluster: null, secondServerPossible: {} };
}
