// What a pod's status says about its game.
import { conditionOf, type ContainerStatus, type Pod } from '../../resources/core/index.js';
import { type GameServer, ownerOf } from '../../resources/index.js';

/** Why a server waits, or why it ended. */
export interface Cause {
  readonly reason: string;
  readonly message: string;
}

export interface Ending extends Cause {
  readonly state: 'Unhealthy' | 'Shutdown';
}

const IMAGE_FAULTS = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
const CONTAINER_FAULTS = [
  'CreateContainerConfigError',
  'CreateContainerError',
  'RunContainerError',
  'CrashLoopBackOff',
];

/** A pod of the same name may be a former server's, or a stranger's. */
export const ownPod = (server: GameServer, pod: Pod | undefined): Pod | undefined =>
  pod && ownerOf(pod, 'GameServer')?.uid === server.metadata.uid ? pod : undefined;

const sentence = (...parts: (string | undefined)[]): string =>
  `${parts.filter(Boolean).join(': ').trim().replace(/\.$/, '')}.`;

/** The game's first exit ends its server, whatever the other containers do and whatever the restart policy. */
export function endingOf({ status = {} }: Pod, gameContainer: string | undefined): Ending | undefined {
  const game = status.containerStatuses?.find(({ name }) => name === gameContainer) ?? soleOf(status.containerStatuses);
  const exit = game?.state?.terminated ?? game?.lastState?.terminated;
  if (status.phase === 'Failed' && (status.reason || !exit)) {
    const broken = status.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
    const detail = broken && `container ${broken.name} exited with code ${broken.state?.terminated?.exitCode}`;
    const message = sentence('The pod failed', status.reason, status.message ?? detail);
    return { state: 'Unhealthy', reason: 'PodFailed', message };
  }
  if (!exit && status.phase !== 'Succeeded') return undefined;
  const code = exit?.exitCode ?? 0;
  const why = exit?.reason === 'Error' || exit?.reason === 'Completed' ? undefined : exit?.reason;
  const message = sentence(`The game exited with code ${code}`, why, exit?.message?.slice(-300));
  return { state: code === 0 ? 'Shutdown' : 'Unhealthy', reason: 'GameExited', message };
}

const soleOf = <T>(items: readonly T[] = []): T | undefined => (items.length === 1 ? items[0] : undefined);

/** The scheduler's verdict on a pod that it could not place. */
export function unschedulable(pod: Pod): (Cause & { readonly forPorts: boolean; readonly since: number }) | undefined {
  const { status, reason, message = '', lastTransitionTime = '' } = conditionOf(pod, 'PodScheduled') ?? {};
  if (status !== 'False' || reason !== 'Unschedulable') return undefined;
  // The scheduler gives its causes as text only. What it says of preemption is about nodes as they might be.
  const [verdict = ''] = message.split(' preemption:');
  const forPorts = verdict.includes('free ports');
  return { reason, message: sentence(verdict), forPorts, since: Date.parse(lastTransitionTime) || 0 };
}

/** What keeps a placed pod from starting, if it is more than time. */
export function holdUpOf({ status = {} }: Pod): Cause | undefined {
  const containers: ContainerStatus[] = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  for (const { name, state } of containers) {
    const { reason = '', message = reason } = state?.waiting ?? {};
    const text = sentence(`Container ${name} cannot start`, message);
    if (IMAGE_FAULTS.includes(reason)) return { reason: 'ImagePullFailed', message: text };
    if (CONTAINER_FAULTS.includes(reason)) return { reason: 'ContainerFailed', message: text };
  }
  return undefined;
}
