import { randomUUID } from 'node:crypto';
import { type Clock, SECOND, systemClock } from '../base/clock.js';
import { KubeUpError, messageOf, UsageError } from '../base/errors.js';
import { done, notYet, waitFor } from '../base/wait.js';
import { type Draft, ifPresent, isTransient, type KubeApi } from '../kube/index.js';
import { conditionOf } from '../resources/core/index.js';
import { type AllocationStatus, ANNOTATIONS, Fleet, GameServerAllocation, LABELS } from '../resources/index.js';
import { isAllocation, parseManifests } from './manifests/parse.js';
import { readInputs } from './manifests/read.js';
import type { AllocatedServer } from './reports.js';
import { findFleet } from './servers.js';

interface FleetAllocationOptions {
  readonly fleet: string;
  readonly namespace: string;
  readonly requestId?: string;
  /** Put on the server, for its game to read. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
  readonly clock?: Clock;
}

type Options = Omit<FleetAllocationOptions, 'fleet' | 'namespace'> & { readonly namespace?: string };

export async function allocateByName(api: KubeApi, typed: string, options: Options): Promise<AllocatedServer> {
  const { metadata } = await findFleet(api, typed, { namespace: options.namespace, signal: options.signal });
  return allocateFromFleet(api, { ...options, fleet: metadata.name, namespace: metadata.namespace ?? 'default' });
}

/** Allocates one Ready server of a fleet. The request has an id, so repeating it after a lost reply is safe. */
export async function allocateFromFleet(api: KubeApi, options: FleetAllocationOptions): Promise<AllocatedServer> {
  const { fleet, namespace, requestId = randomUUID(), labels, annotations, signal, clock = systemClock } = options;
  const request = {
    metadata: { namespace, annotations: { [ANNOTATIONS.requestId]: requestId } },
    spec: { selectors: [{ matchLabels: { [LABELS.fleet]: fleet } }], metadata: { labels, annotations } },
  };
  const remedy = `Run \`kube-up status\`. To try again without taking a second server, give the request id ${requestId}.`;
  const patience = { everyMs: SECOND / 2, withinMs: 30 * SECOND, clock, signal, remedy };
  const status = await waitFor('the controller to allocate a server', patience, async () => {
    try {
      const { status } = await api.create(GameServerAllocation, request, { signal, timeoutMs: 15 * SECOND });
      return status?.state === 'Contention' ? notYet('every pick was lost to another writer') : done(status);
    } catch (error) {
      if (!isTransient(error)) throw error;
      return notYet(messageOf(error));
    }
  });
  if (status?.state !== 'Allocated') throw await whyNone(api, options);
  return allocatedServer(status, namespace);
}

async function whyNone(api: KubeApi, { fleet: name, namespace, signal }: FleetAllocationOptions): Promise<KubeUpError> {
  const fleet = await ifPresent(api.get(Fleet, { namespace, name }, { signal }));
  if (!fleet) {
    const { items } = await api.list(Fleet, { namespace, signal });
    const names = items.map(({ metadata }) => metadata.name).join(', ');
    return new KubeUpError(`There is no fleet named ${name} in the namespace ${namespace}.`, {
      remedy: names ? `Its fleets are: ${names}.` : 'Create one with `kube-up apply -f FILE`, or give its --namespace.',
    });
  }
  const { allocatedReplicas = 0, readyReplicas = 0 } = fleet.status ?? {};
  const sizes = `${fleet.spec.replicas} wanted, ${allocatedReplicas} Allocated, ${readyReplicas} Ready`;
  const condition = conditionOf(fleet, 'Ready');
  const cause = condition?.status === 'False' && condition.message ? ` ${condition.message}` : '';
  return new KubeUpError(`The fleet ${name} has no server to hand out (${sizes}).${cause}`, {
    remedy: 'Wait for a server to get Ready on a node that is not cordoned, or raise the replicas of the fleet.',
  });
}

export async function readAllocation(path: string, signal?: AbortSignal): Promise<Draft<GameServerAllocation>> {
  const [manifest, ...others] = parseManifests(await readInputs([path], signal));
  if (manifest && isAllocation(manifest.object) && others.length === 0) {
    return manifest.object as Draft<GameServerAllocation>;
  }
  throw new UsageError(`${path} must hold one GameServerAllocation, and nothing else.`);
}

export async function sendAllocation(
  api: KubeApi,
  request: Draft<GameServerAllocation>,
  options: Pick<Options, 'namespace' | 'signal'>,
): Promise<AllocatedServer> {
  const namespace = options.namespace ?? request.metadata.namespace ?? 'default';
  const placed = { ...request, metadata: { ...request.metadata, namespace } };
  const { status } = await api.create(GameServerAllocation, placed, { signal: options.signal });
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
