// What a pod's status says about its game.
import { conditionOf, type ContainerState, type ContainerStatus, type Pod } from '../../resources/core/index.js';
import { type GameServer, ownerOf } from '../../resources/index.js';

/** Why a server waits, or why it ended. */
export interface Cause {
  readonly reason: string;
  readonly message: string;
}

export interface Ending extends Cause {
  readonly state: 'Unhealthy' | 'Shutdown';
}

type Exit = NonNullable<ContainerState['terminated']>;

const LAST_WORDS = 300;
export const IMAGE_FAULTS = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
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
    const brokenExit = broken?.state?.terminated;
    const detail = brokenExit ? describeExit(`container ${broken.name}`, brokenExit) : [];
    const message = sentence('The pod failed', status.reason, status.message, ...detail);
    return { state: 'Unhealthy', reason: 'PodFailed', message };
  }
  if (!exit && status.phase !== 'Succeeded') return undefined;
  const { exitCode = 0 } = exit ?? {};
  const message = sentence(...describeExit('The game', exit ?? { exitCode }));
  return { state: exitCode === 0 ? 'Shutdown' : 'Unhealthy', reason: 'GameExited', message };
}

/** The container's last words go into the message, which its fleet shows. */
function describeExit(who: string, { exitCode, reason, message }: Exit): (string | undefined)[] {
  const telling = reason === 'Error' || reason === 'Completed' ? undefined : reason;
  return [`${who} exited with code ${exitCode}`, telling, message?.trim().slice(-LAST_WORDS)];
}

const soleOf = <T>(items: readonly T[] = []): T | undefined => (items.length === 1 ? items[0] : undefined);

export interface SchedulingFailure extends Cause {
  /** Whether some node was passed over for the pod's ports. */
  readonly forPorts: boolean;
  /** Whether the pod needs more than a free port. */
  readonly isStalled: boolean;
  readonly since: number;
}

/** The scheduler's verdict on a pod that it could not place. */
export function unschedulable(pod: Pod): SchedulingFailure | undefined {
  const { status, reason, message = '', lastTransitionTime = '' } = conditionOf(pod, 'PodScheduled') ?? {};
  if (status !== 'False' || reason !== 'Unschedulable') return undefined;
  // The scheduler gives its causes as text only. What it says of preemption is about nodes as they might be.
  const [verdict = ''] = message.split(/ (?:no new claims|preemption:)/);
  const forPorts = verdict.includes('free ports');
  const isStalled = !forPorts || /Insufficient|Too many pods/.test(verdict);
  return { reason, message: sentence(verdict), forPorts, isStalled, since: Date.parse(lastTransitionTime) || 0 };
}

/** What keeps a placed pod from starting, if it is more than time. */
export function blockerOf({ status = {} }: Pod): Cause | undefined {
  const containers: ContainerStatus[] = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  for (const { name, state } of containers) {
    const { reason = '', message = reason } = state?.waiting ?? {};
    const text = sentence(`Container ${name} cannot start`, message);
    if (IMAGE_FAULTS.includes(reason)) return { reason: 'ImagePullFailed', message: text };
    if (CONTAINER_FAULTS.includes(reason)) return { reason: 'ContainerFailed', message: text };
  }
  return undefined;
}
