import { randomUUID } from 'node:crypto';
import { type Clock, SECOND, systemClock } from '../base/clock.js';
import { KubeUpError, messageOf } from '../base/errors.js';
import { done, notYet, waitFor } from '../base/wait.js';
import { ifPresent, isTransient, type KubeApi } from '../kube/index.js';
import { conditionOf } from '../resources/core/index.js';
import { ANNOTATIONS, Fleet, GameServerAllocation, LABELS } from '../resources/index.js';

export { issueMatchmakerCertificate, type MatchmakerCertificate } from './allocator-authority.js';

export interface FleetAllocationOptions {
  readonly fleet: string;
  readonly namespace: string;
  readonly requestId?: string;
  /** Put on the server, for its game to read. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
  readonly clock?: Clock;
}

export interface AllocatedServer {
  readonly gameServerName: string;
  readonly namespace: string;
  readonly address: string;
  readonly ports: readonly { readonly name: string; readonly port: number }[];
  readonly nodeName: string;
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
  const { gameServerName, address = '', nodeName = '', ports = [] } = status;
  return { gameServerName, namespace, address, nodeName, ports: ports.map(({ name = '', port }) => ({ name, port })) };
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
