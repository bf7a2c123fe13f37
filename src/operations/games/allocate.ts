import { randomUUID } from 'node:crypto';
import { SECOND, systemClock } from '../../base/clock.js';
import { KubeUpError, UsageError } from '../../base/errors.js';
import { done, notYet } from '../../base/wait.js';
import { type Draft, type KubeApi, waitOnCluster } from '../../kube/index.js';
import type { AllocatedServer } from '../../reports/types.js';
import { conditionOf } from '../../resources/core/index.js';
import { type AllocationStatus, ANNOTATIONS, Fleet, GameServerAllocation, LABELS } from '../../resources/index.js';
import { isAllocation, readManifests } from '../manifests/parse.js';
import type { Scope } from '../owners.js';
import { findFleet } from './fleets.js';

interface AllocationOptions extends Scope {
  /** Its name, or a unique prefix. */
  readonly fleet: string;
  readonly requestId?: string;
  /** Put on the server, for its game to read. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
}

export async function allocateFromFleet(api: KubeApi, options: AllocationOptions): Promise<AllocatedServer> {
  const { requestId, labels, annotations, signal } = options;
  const { metadata } = await findFleet(api, options.fleet, { namespace: options.namespace, signal });
  const { name: fleet, namespace = 'default' } = metadata;
  const spec = { selectors: [{ matchLabels: { [LABELS.fleet]: fleet } }], metadata: { labels, annotations } };
  const status = await sendUntilAnswered(api, { metadata: { namespace }, spec }, requestId, signal);
  if (status?.state !== 'Allocated') throw noServerError(await api.get(Fleet, metadata, { signal }));
  return allocatedServer(status, namespace);
}

/** The request gets an id, so repeating it after a lost reply is safe. */
function sendUntilAnswered(
  api: KubeApi,
  { metadata, ...rest }: Draft<GameServerAllocation>,
  requestId: string = randomUUID(),
  signal?: AbortSignal,
): Promise<AllocationStatus | undefined> {
  const annotations = { ...metadata.annotations, [ANNOTATIONS.requestId]: requestId };
  const request = { ...rest, metadata: { ...metadata, annotations } };
  const remedy = `Run \`kube-up status\`. To try again without taking a second server, give the request id ${requestId}.`;
  const waiting = { withinMs: 30 * SECOND, clock: systemClock, signal, remedy };
  return waitOnCluster('the controller to allocate a server', waiting, async () => {
    const { status } = await api.create(GameServerAllocation, request, { signal, timeoutMs: 15 * SECOND });
    return status?.state === 'Contention' ? notYet('every pick was lost to another writer') : done(status);
  });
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
  const status = await sendUntilAnswered(api, placed, ownId, options.signal);
  if (status?.state !== 'Allocated') {
    throw new KubeUpError(`No server was allocated: the request came back ${status?.state}.`, {
      remedy: 'Compare its selectors with `kube-up list servers`.',
    });
  }
  return allocatedServer(status, namespace);
}

function allocatedServer(status: AllocationStatus, namespace: string): AllocatedServer {
  const { gameServerName, address = '', nodeName = '', ports = [] } = status;
  return { gameServerName, namespace, address, nodeName, ports: ports.map(({ name = '', port }) => ({ name, port })) };
}
