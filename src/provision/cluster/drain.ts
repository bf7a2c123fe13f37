import type { Clock } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { ifPresent, isConflict, isNotFound, type KubeApi, KubeApiError } from '../../kube/index.js';
import { isNodeReady, Node, Pod } from '../../resources/core/index.js';
import { GameServer, isCordoned } from '../../resources/index.js';
import { planDrain } from './drain-plan.js';

// Tells our cordon from a person's, so that a later command can finish the removal or take the node back.
const DRAINING = 'kube-up.dev/draining';

export interface DrainState {
  readonly state: 'empty' | 'taken-back' | 'waiting';
  /** What keeps the node, in words. */
  readonly waitingFor: string;
}

export const isDraining = (node: Node): boolean => isCordoned(node) && Boolean(node.metadata.annotations?.[DRAINING]);

async function setDraining(api: KubeApi, name: string, since: string | null): Promise<void> {
  const merge = { metadata: { annotations: { [DRAINING]: since } }, spec: { unschedulable: since ? true : null } };
  await ifPresent(api.patch(Node, { name }, { merge }));
}

export const startDraining = (api: KubeApi, name: string, clock: Clock): Promise<void> =>
  setDraining(api, name, new Date(clock.now()).toISOString());

export const takeBack = (api: KubeApi, name: string): Promise<void> => setDraining(api, name, null);

/** None, in a cluster whose `up` stopped before it had installed our resources. */
async function serversOn(api: KubeApi, node: string): Promise<GameServer[]> {
  return (await ifPresent(api.list(GameServer, { fieldSelector: `status.nodeName=${node}` })))?.items ?? [];
}

/** Returns why the pod may not go yet, such as its disruption budget. */
async function evict(api: KubeApi, { metadata: { name, namespace, uid } }: Pod): Promise<string[]> {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await api.create<Pod | typeof eviction>(Pod, eviction, { subresource: 'eviction' });
    return [];
  } catch (error) {
    if (isNotFound(error) || isConflict(error)) return [];
    if (error instanceof KubeApiError) return [`${name}: ${error.causes[0]?.message ?? messageOf(error)}`];
    throw error;
  }
}

/** One pass over a draining node, from fresh reads: evicts what may go, and says what is left. */
export async function drainOnce(api: KubeApi, name: string, isRunning = true): Promise<DrainState> {
  const node = await ifPresent(api.get(Node, { name }));
  if (!node) return { state: 'empty', waitingFor: '' };
  if (!isDraining(node)) return { state: 'taken-back', waitingFor: '' };
  const { items: pods } = await api.list(Pod, { fieldSelector: `spec.nodeName=${name}` });
  const servers = await serversOn(api, name);
  const plan = planDrain({ isReady: isNodeReady(node), isRunning, servers, pods });
  const refusals = await Promise.all(plan.evict.map((pod) => evict(api, pod)));
  return {
    state: plan.waitingFor.length === 0 ? 'empty' : 'waiting',
    waitingFor: [...plan.waitingFor, ...refusals.flat().slice(0, 1)].join('; '),
  };
}
