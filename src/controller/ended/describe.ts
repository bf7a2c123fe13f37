// What to remember of a server, from its last state and its pod's.
import { lastLines } from '../../base/text.js';
import { timestampOf } from '../../base/timestamp.js';
import type { ContainerState, ContainerStatus, Pod } from '../../resources/core/index.js';
import {
  type EndedServer,
  fleetNameOf,
  type GameServer,
  hasFailed,
  isMatch,
  isStarting,
  lastAllocated,
  LOG_END,
  type Outcome,
} from '../../resources/index.js';
import { blockerOf, type Cause } from '../servers/pod-state.js';
import { BLAMELESS } from '../sets/start-failures.js';

type Facts = EndedServer['spec'];
export type Exit = NonNullable<ContainerState['terminated']>;
export type LogEnd = Pick<Facts, 'log' | 'noLog'>;

export interface Death {
  readonly server: GameServer;
  /** As it was last seen alive, if we led then. */
  readonly before?: GameServer;
  /** As it was last seen, even if it has gone. */
  readonly pod?: Pod;
  readonly now: number;
}

interface Verdict extends Cause {
  readonly outcome: Outcome;
}

const LONGEST_MESSAGE = 500;
const NOT_THE_GAMES_FAULT = [...BLAMELESS, 'AddressChanged', 'NodeNotSelected', 'PodDeleted', 'PodGone'];

/** A server's name can be used again. Every leader gives one server the same record, so none is made twice. */
export const recordName = (server: string, uid = ''): string => `${server}-${uid.slice(0, 8)}`;

export const statusOf = (pod: Pod | undefined, container: string | undefined): ContainerStatus | undefined =>
  [...(pod?.status?.containerStatuses ?? []), ...(pod?.status?.initContainerStatuses ?? [])].find(
    ({ name }) => name === container,
  );

/** The kubelet makes up an exit for a container that it cannot find. */
export function exitOf(status: ContainerStatus | undefined): Exit | undefined {
  const exits = [status?.lastState?.terminated, status?.state?.terminated];
  return exits.find((exit) => exit && exit.reason !== 'ContainerStatusUnknown');
}

/** The game's, unless it never ran because an init container failed. */
function containerToRead({ spec }: GameServer, pod: Pod | undefined): string | undefined {
  const game = spec.container ?? spec.template.spec.containers[0]?.name;
  const status = statusOf(pod, game);
  if (status?.state?.running ?? exitOf(status)) return game;
  return pod?.status?.initContainerStatuses?.find((init) => exitOf(init)?.exitCode)?.name ?? game;
}

function causeOf({ server, before, pod }: Death, container: string | undefined): Cause {
  const { state, reason, message } = server.status;
  if (state !== 'Shutdown' && !hasFailed(server)) return { reason: 'Deleted', message: 'It was deleted.' };
  if (!reason) {
    return state === 'Shutdown'
      ? { reason: 'GameShutDown', message: 'The game called Shutdown.' }
      : { reason: state ?? '', message: message ?? `It was marked ${state}.` };
  }
  if (before && pod?.metadata.deletionTimestamp && ['GameExited', 'PodFailed', 'PodGone'].includes(reason)) {
    return { reason: 'PodDeleted', message: 'Its pod was deleted or evicted.' };
  }
  const told = { reason, message: message ?? '' };
  if (reason === 'PodFailed' && pod?.status?.reason) {
    return pod.status.reason === 'Evicted' ? { ...told, reason: 'Evicted' } : told;
  }
  const exit = exitOf(statusOf(pod, container));
  if (!exit || (reason !== 'GameExited' && reason !== 'PodFailed')) return told;
  // The server's own message ends with a piece of the log, which the record holds anyway.
  const who = reason === 'GameExited' ? 'The game' : `Container ${container}`;
  return exit.reason === 'OOMKilled'
    ? { reason: 'OOMKilled', message: `${who} ran out of memory, and was killed.` }
    : { reason, message: `${who} exited with code ${exit.exitCode}.` };
}

function verdictOf(death: Death, container: string | undefined): Verdict {
  const { server, before, pod } = death;
  const cause = causeOf(death, container);
  const wasMatch = before ? isMatch(before) : lastAllocated(server) !== undefined;
  const wasStarting = before !== undefined && isStarting(before);
  // Nothing ends a server whose image never comes, until it is removed for some other reason.
  const blocker = wasStarting && pod ? blockerOf(pod) : undefined;
  const isRemoval = cause.reason === 'Deleted' || NOT_THE_GAMES_FAULT.includes(cause.reason);
  if (isRemoval && blocker) return { outcome: 'failed', ...blocker, message: `${blocker.message} ${cause.message}` };
  if (isRemoval && !wasMatch) return { outcome: 'removed', ...cause };
  if (cause.reason === 'GameShutDown' && wasStarting) {
    return { outcome: 'failed', ...cause, message: 'The game called Shutdown before it was Ready.' };
  }
  return { outcome: hasFailed(server) || wasStarting ? 'failed' : 'finished', ...cause };
}

/** All but the log. */
export function recordOf(death: Death): EndedServer {
  const { server, before, pod, now } = death;
  const { name, namespace, uid, creationTimestamp: createdAt = timestampOf(now) } = server.metadata;
  const container = containerToRead(server, pod);
  const exit = exitOf(statusOf(pod, container));
  const verdict = verdictOf(death, container);
  return {
    metadata: { name: recordName(name, uid), namespace },
    spec: {
      server: name,
      fleet: fleetNameOf(server),
      nodeName: pod?.spec.nodeName ?? (server.status.nodeName || undefined),
      lastState: before?.status.state,
      ...verdict,
      reason: verdict.reason.slice(0, LONGEST_MESSAGE),
      message: verdict.message.slice(0, LONGEST_MESSAGE),
      exitCode: exit?.exitCode,
      createdAt,
      endedAt: exit?.finishedAt && exit.finishedAt >= createdAt ? exit.finishedAt : timestampOf(now),
      container,
    },
  };
}

/** The last lines that fit. A cut that falls inside a line leaves that line out, unless it is the only one. */
export function endOf(log: string): string {
  const bytes = Buffer.from(lastLines(log, LOG_END.lines));
  if (bytes.length <= LOG_END.bytes) return bytes.toString();
  const text = bytes.subarray(-LOG_END.bytes).toString();
  return text.slice(text.indexOf('\n') + 1).replace(/^\uFFFD+/, '');
}

/**
 * A container's exit carries last words: the end of its log if it failed, else what it wrote to its termination file
 * or why it could not be run. They stand in for a log that could not be read, and are added if the log lacks them.
 */
export function withLog(facts: Facts, { log, noLog }: LogEnd, exit: Exit | undefined): Facts {
  const words = exit?.message?.trim();
  if (log === undefined) return { ...facts, ...(words ? { log: endOf(words) } : { noLog }) };
  const last = lastLines(words ?? '', 1).slice(-LONGEST_MESSAGE);
  return { ...facts, log, message: log.includes(last) ? facts.message : `${facts.message} ${last}` };
}
