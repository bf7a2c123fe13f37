import type { KubeObject, OwnerReference } from '../base/kube-object.js';
import { AGENT_ANNOTATIONS } from './agent.js';
import { type Node, nodeAffinityOf, selectsNode } from './core/index.js';
import type { GameServer } from './game-server.js';
import { ANNOTATIONS, LABELS, SYSTEM_NAMESPACE } from './names.js';

export const hasFailed = ({ status: { state } }: GameServer): boolean => state === 'Unhealthy' || state === 'Error';

/** In a final state, or being deleted. */
export function hasEnded(server: GameServer): boolean {
  return server.metadata.deletionTimestamp !== undefined || server.status.state === 'Shutdown' || hasFailed(server);
}

/** Whether its agent has said that no match is on it, and that none can begin. */
export const isFinished = ({ metadata }: GameServer): boolean =>
  metadata.annotations?.[AGENT_ANNOTATIONS.finished] !== undefined;

/** Allocated or Reserved: nothing of ours may end it. */
export const isMatch = (server: GameServer): boolean =>
  !hasEnded(server) && (server.status.state === 'Allocated' || server.status.state === 'Reserved');

/** The stamp of its last allocation, which changes with each. */
export const lastAllocated = ({ metadata }: GameServer): string | undefined =>
  metadata.annotations?.[ANNOTATIONS.lastAllocated];

export const isReady = (server: GameServer): boolean => !hasEnded(server) && server.status.state === 'Ready';

/** Alive and not a match, whether Ready yet or not. */
export const isIdle = (server: GameServer): boolean => !hasEnded(server) && !isMatch(server);

export const isStarting = (server: GameServer): boolean => isIdle(server) && !isReady(server);

/** Whether a server's reason, or a stuck fleet's, is that a container cannot run as its template has it. */
export const cannotRun = (reason: string | undefined): boolean =>
  reason === 'ImagePullFailed' || reason === 'ContainerFailed';

/** Set on a server that runs outside the cluster. It has no pod, and no Node of its `nodeName`. */
export const devAddressOf = ({ metadata }: GameServer): string | undefined =>
  metadata.annotations?.[ANNOTATIONS.devAddress];

export const fleetNameOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[LABELS.fleet];

export const ownerOf = ({ metadata }: KubeObject, kind: string): OwnerReference | undefined =>
  metadata.ownerReferences?.find((owner) => owner.controller && owner.kind === kind);

/** Whether a set would replace this server. */
export const isReplaceable = (server: GameServer): boolean => ownerOf(server, 'GameServerSet') !== undefined;

/** A game of `kube-up check`. */
export const isCheckGame = ({ metadata }: GameServer): boolean =>
  metadata.namespace === SYSTEM_NAMESPACE && metadata.labels?.[LABELS.check] !== undefined;

/** Whether the node has the labels that the server asks for. If not, its kubelet rejects the pod when it next starts. */
export const selectsItsNode = ({ spec }: GameServer, node: Node): boolean =>
  selectsNode(nodeAffinityOf(spec.template.spec), node);
