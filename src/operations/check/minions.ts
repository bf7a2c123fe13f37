// Which minions a check can try, and how far a game has got. Nothing here does I/O.
import { isAdmitted } from '../../machines/index.js';
import { isNodeReady, type Node, pressuresOn } from '../../resources/core/index.js';
import {
  cannotRun,
  drainReasonOf,
  type GameServer,
  hasEnded,
  isCordoned,
  isReady,
  lacksAgent,
} from '../../resources/index.js';
import { CLOSING_TAINTS } from '../../resources/placement.js';

export const nameOf = ({ metadata }: Node): string => metadata.name;

/** Why no game can start on this minion. A group's own taints are no reason: the check's game tolerates them. */
export function whyClosed(node: Node | undefined): string | undefined {
  if (!node) return 'it has left the cluster';
  if (!isAdmitted(node)) return 'it is still joining';
  if (!isNodeReady(node)) return 'it is not Ready';
  if (isCordoned(node)) return drainReasonOf(node) ? 'it is draining' : 'it is cordoned';
  if (lacksAgent(node)) return 'it has no agent';
  if (pressuresOn(node).length > 0) return `it reports ${pressuresOn(node).join(' and ')}`;
  const taint = node.spec?.taints?.find(({ key }) => CLOSING_TAINTS.includes(key));
  return taint && `it has the taint ${taint.key}`;
}

/** Why its minion has no room for this game. */
export function whyFull({ status: { reason, message = '' } }: GameServer): string | undefined {
  if (reason === 'NoFreePort' || reason === 'PortTaken') return 'it is full: no game port is free';
  if (reason !== 'Unschedulable') return undefined;
  // The scheduler gives its causes as text only.
  if (message.includes('Insufficient memory')) return 'it is full: all its memory is requested';
  return message.includes('Too many pods') ? 'it is full: it has as many pods as it may' : undefined;
}

export const podAddressOf = ({ status }: GameServer): string | undefined =>
  status.addresses?.find(({ type }) => type === 'PodIP')?.address;

export const hasStarted = (game: GameServer): boolean => isReady(game) && podAddressOf(game) !== undefined;

export const willNotStart = (game: GameServer): boolean =>
  hasEnded(game) || whyFull(game) !== undefined || cannotRun(game.status.reason);
