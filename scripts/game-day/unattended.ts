// The acts in which the scaler works alone. None runs a command.
import { isDeepStrictEqual } from 'node:util';
import { MINUTE, pause, SECOND, systemClock } from '../../src/base/clock.js';
import { Fleet, FleetAutoscaler } from '../../src/resources/index.js';
import { minionsKnown, scalerSaid } from '../../test/support/scaler-view.js';
import type { Act } from './act.js';
import type { Day } from './day.js';
import { giveSpotNotice } from './disasters.js';
import { FLEET, REPLICAS } from './fleet.js';
import type { Match } from './match.js';
import { TABLES } from './matchmaker.js';
import { MINIONS } from './modes.js';

// With the tables, that is one match more than three minions have ports.
const WAVE = { matches: 15, everyMs: 3 * SECOND };
const SPOT_NOTICE_MS = 2 * MINUTE;

/** Waits until the group has its min, and EC2, the routes and Kubernetes know of no other minion but those with fenced matches. */
export async function untilAtMin(day: Day): Promise<void> {
  await day.until(`just ${MINIONS.min} minions, in EC2, the routes and Kubernetes`, async () => {
    const ids = day.minions().toSorted();
    const known = await minionsKnown(day.cluster.ec2, day.api, day.master.id);
    const running = [...new Set([...ids, ...day.fencedMatches().map(({ node }) => node)])].sort();
    const agree = isDeepStrictEqual(known, { instances: running, nodes: ids, routes: running });
    return agree && ids.length === MINIONS.min && ids.every((id) => day.isOpen(id));
  });
}

export async function untilScalerSays(day: Day, text: string): Promise<void> {
  await day.until(`the scaler to say "${text}"`, async () => (await scalerSaid(day.api)).includes(text));
}

export const wave: Act = async (day, stakes) => {
  const { api, matchmaker } = day;
  const buffer = { bufferSize: REPLICAS - TABLES, minReplicas: REPLICAS, maxReplicas: 100 };
  const spec = { fleetName: FLEET.name, policy: { type: 'Buffer', buffer } };
  await api.apply(FleetAutoscaler, { metadata: FLEET, spec } as FleetAutoscaler);

  const held = (): Match[] => matchmaker.matches.filter(({ isOn, isHeld, answer }) => isOn && isHeld && answer);
  for (let n = 0; n < WAVE.matches; n++, await pause(systemClock, WAVE.everyMs)) matchmaker.addHeldMatch();
  await day.until('the whole wave to be playing', () => held().length === stakes.length + WAVE.matches);
  await day.until(`${MINIONS.max} minions`, () => day.minions().length === MINIONS.max);
  const peak = day.minions();

  // One match stays on each minion, so whichever the scaler picks must wait for one.
  const stayOn = async (node: string): Promise<Match> =>
    held().find((match) => match.node === node) ?? day.holdMatchOn(node);
  const staying = await Promise.all(peak.map(stayOn));
  for (const match of held()) match.isHeld = staying.includes(match);
  for (let size = peak.length; size > MINIONS.min; size--) {
    const last = await day.until('a minion to drain, and hold only one match', () =>
      staying.find((match) => match.isHeld && day.drainsFor('idle', match)),
    );
    await day.expectAlive(last);
    last.isHeld = false;
  }
  await untilAtMin(day);
  for (const match of staying) if (match.isHeld) await day.expectAlive(match);
  for (const match of staying) match.isHeld = false;

  await day.until('the fleet to be back at its size', () => day.servers.size === REPLICAS);
  await api.delete(FleetAutoscaler, FLEET);
  await api.patch(Fleet, FLEET, { merge: { spec: { replicas: REPLICAS } } });
  return `${WAVE.matches} more matches took the minions from ${stakes.length} to ${peak.length} and back, and each that went waited for its last match`;
};

export const healDeadMinion: Act = async (day, [match]) => {
  const { node } = match;
  const before = day.minions();
  day.destructions.push({ node, how: 'terminated', at: Date.now() });
  await day.cluster.ec2.terminateInstances({ InstanceIds: [node] });
  const next = await day.newMatch('on a new minion', (other) => !before.includes(other.node));
  await day.until(`${match.ticket} to be lost`, () => match.lostBecause);
  await day.until(`the servers of ${node} to go`, () => day.serversOn(node).length === 0);
  await untilAtMin(day);
  return `${node} took ${match.ticket} with it; its Node, route and servers went, and ${next.node} took its place`;
};

/** This is no destruction: the minion must be replaced and empty before AWS takes it. */
export const healSpotNotice: Act = async (day, [match]) => {
  const { node } = match;
  const before = day.minions();
  await giveSpotNotice(day, match, SPOT_NOTICE_MS);
  const next = await day.newMatch('on a new minion', (other) => !before.includes(other.node));
  await day.until(`${node} to hold only ${match.ticket}`, () => day.drainsFor('spot', match));
  await day.expectAlive(match);
  match.isHeld = false;
  await untilScalerSays(day, `Terminated ${node}: AWS was taking it back`);
  await untilAtMin(day);
  return `${next.node} took a match while ${match.ticket} played on, and the scaler terminated ${node} after that`;
};
