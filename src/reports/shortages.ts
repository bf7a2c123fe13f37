// The problems of players who get no server, or soon will not.
import { MINUTE } from '../base/clock.js';
import { counted } from '../base/text.js';
import { type Fleet, fleetNameOf, type GameServer, isStarting } from '../resources/index.js';
import { shortName } from './names.js';
import type { RefusalCause, Refused } from './refusals.js';
import { howToGetServers, type Supply } from './supply.js';
import type { Problem } from './types.js';

const LONGEST_START_MINUTES = 5;

/** A refusal is in the past, and its cause may be mended or about to be. */
function outlookOf({ report: { state, size, ready, matches } }: Supply): string {
  if (state === 'stuck') return '';
  if (ready > 0) return 'It has Ready servers again, so this may pass. ';
  return matches < size ? 'Servers are starting, so this may pass. ' : '';
}

function explain({ cause, asked }: Refused, supply: Supply | undefined): [why: string, remedy: string] {
  const checkSelectors = `Check the matchmaker's namespace and selectors against the servers' labels, counters and lists.`;
  const explanations: Record<RefusalCause, [string, string]> = {
    NoneReady: supply
      ? ['no server was Ready', `${outlookOf(supply)}${howToGetServers(supply)}`]
      : [`no fleet and no Ready server fits ${asked}`, `Apply such a fleet, or mend the matchmaker's selectors.`],
    NoMatch: [`servers were Ready, but none fitted the request for ${asked}`, checkSelectors],
    NotOffered: [
      'the Ready servers were on nodes or ports that take no new match',
      'Find their minions with `kube-up list servers`. Uncordon or mend those, or add one with `kube-up grow`.',
    ],
    Contention: [
      'each server that was picked changed before it could be taken',
      'Have the matchmaker try again, and look for a program that keeps writing to Ready servers.',
    ],
    Error: [
      'the Kubernetes API did not store the allocation',
      'Read the error that the matchmaker got, and `kube-up logs controller`.',
    ],
  };
  return explanations[cause];
}

export function refusalProblems(refused: Refused, supplies: readonly Supply[]): Problem[] {
  const { namespace, fleet, recent } = refused;
  const supply = supplies.find(({ report }) => report.namespace === namespace && report.name === fleet);
  if (recent === 0 || (fleet !== null && !supply)) return [];
  const [why, remedy] = explain(refused, supply);
  const which = counted(recent, 'allocation') + (supply ? ` from the fleet ${supply.name}` : '');
  const message = `${which} ${recent === 1 ? 'was' : 'were'} refused in the last minute: ${why}.`;
  return [{ code: 'allocations-refused', subject: supply?.name ?? `${namespace ?? '*'}/*`, message, remedy }];
}

/** Whether a counter or a list says that more players can join its matches. */
const matchesHaveRoom = ({ status }: Fleet): boolean =>
  [...Object.values(status?.counters ?? {}), ...Object.values(status?.lists ?? {}), ...playersOf(status)].some(
    ({ allocatedCount = 0, allocatedCapacity = 0 }) => allocatedCount < allocatedCapacity,
  );

// With nothing Ready, the fleet's players and their places are those of its matches.
const playersOf = (status: Fleet['status']): { allocatedCount?: number; allocatedCapacity?: number }[] =>
  status?.players ? [{ allocatedCount: status.players.count, allocatedCapacity: status.players.capacity }] : [];

/** Such an autoscaler is about to add servers. It takes Reserved ones for part of its buffer, and adds none for them. */
function keepsBuffer({ fleet, autoscaler, limit }: Supply): boolean {
  const policy = autoscaler?.status?.lastAppliedPolicy;
  return policy !== undefined && !policy.endsWith('Webhook') && !limit && !fleet.status?.reservedReplicas;
}

export function nothingReadyProblems(supply: Supply, servers: readonly GameServer[], now: number): Problem[] {
  const { name: subject, fleet, report } = supply;
  if (report.size === 0 || report.ready > 0 || report.state === 'stuck' || fleet.metadata.deletionTimestamp) return [];
  const problem = (why: string, remedy: string): Problem[] => [
    { code: 'fleet-nothing-ready', subject, message: `The fleet ${subject} has no Ready server: ${why}.`, remedy },
  ];
  if (report.matches >= report.size) {
    if (keepsBuffer(supply) || matchesHaveRoom(fleet)) return [];
    return problem(`it is full, with ${counted(report.matches, 'match', 'matches')}`, howToGetServers(supply));
  }
  const slow = servers.find(
    (server) =>
      fleetNameOf(server) === report.name &&
      server.metadata.namespace === report.namespace &&
      isStarting(server) &&
      now - Date.parse(server.metadata.creationTimestamp ?? '') > LONGEST_START_MINUTES * MINUTE,
  );
  if (!slow) return [];
  const server = shortName(slow.metadata);
  return problem(
    `${server} has been starting for over ${LONGEST_START_MINUTES} minutes`,
    `Read \`kube-up logs ${server}\`. The game must call the SDK's Ready once it can take players.`,
  );
}

export function limitProblems({ name, report, autoscaler, limit }: Supply): Problem[] {
  if (!autoscaler || !limit) return [];
  const subject = shortName(autoscaler.metadata);
  const message = `The autoscaler ${subject} has reached its ${limit}, so the fleet ${name} is short of its buffer: ${report.ready} of ${report.size} are Ready.`;
  return [
    { code: 'autoscaler-at-limit', subject, message, remedy: `Raise ${limit} in its policy, and apply it again.` },
  ];
}
