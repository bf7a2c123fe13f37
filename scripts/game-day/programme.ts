import { sum } from '../../src/base/collections.js';
import { formatDuration } from '../../src/base/duration.js';
import { counted } from '../../src/base/text.js';
import { isReady } from '../../src/resources/index.js';
import { type Act, check } from './act.js';
import { grow, rollout, shrink, upgrade } from './changes.js';
import type { Day } from './day.js';
import { cutOff, killAgent, killController, rebootMaster, spotNotice, stopMaster, terminate } from './disasters.js';
import { REPLICAS } from './fleet.js';
import { replace, upgradeKubernetes } from './renewals.js';
import { doubleBookings, excuseFor, failedErrands } from './verdict.js';

/** In the day's order. The `up` of the upgrade also replaces the terminated minion. */
export const ACTS: Readonly<Record<string, Act>> = {
  'upgrade-kubernetes': upgradeKubernetes,
  grow,
  shrink,
  rollout,
  replace,
  'kill-controller': killController,
  'kill-agent': killAgent,
  'reboot-master': rebootMaster,
  'stop-master': stopMaster,
  'cut-off': cutOff,
  terminate,
  upgrade,
  'spot-notice': spotNotice,
};

/** An act passes once the matches that it held are still being played, and a new one has begun. */
export async function perform(day: Day, name: string, act: Act): Promise<void> {
  const { matchmaker } = day;
  const [first, ...others] = await Promise.all(day.minions().map((node) => day.holdMatchOn(node)));
  check(first, 'No minion takes matches.');
  const atStake = matchmaker.matches.filter(({ isOn }) => isOn).length;
  const start = Date.now();
  matchmaker.longestWaitMs = 0;

  const proof = await act(day, [first, ...others]);
  await day.newMatch('after the act');
  for (const match of [first, ...others]) {
    if (match.isHeld && !day.isDestroyed(match.node)) await day.expectAlive(match);
    match.isHeld = false;
  }
  const figures = `${counted(atStake, 'match', 'matches')} at stake, longest wait for a server ${formatDuration(matchmaker.longestWaitMs)}`;
  console.log(`${name} (${formatDuration(Date.now() - start)}; ${figures}): ${proof}`);
}

/** Once the last match has ended, no server may be left Allocated, starting or ending on a machine that runs. */
export async function windDown(day: Day): Promise<void> {
  day.matchmaker.close();
  await day.until('the last match to end', () => day.matchmaker.isDone);
  await day.until('every server to be Ready', () => {
    const servers = [...day.servers.values()];
    const isSettled = servers.every((server) => isReady(server) || day.isDestroyed(server.status.nodeName));
    return isSettled && servers.length >= REPLICAS;
  });
}

/** Prints the count of matches and why each was lost. Returns the promises that were broken. */
export function judge({ matchmaker: { matches }, destructions, referee }: Day): string[] {
  const lost = matches.filter(({ lostBecause }) => lostBecause);
  const kept = matches.filter(({ lostBecause }) => !lostBecause);
  const [answered, unanswered] = [sum(kept, ({ turns }) => turns.answered), sum(kept, ({ turns }) => turns.unanswered)];
  const servers = new Set(matches.map(({ server }) => server));
  console.log(`\n${matches.length} matches on ${servers.size} servers: ${kept.length} played, ${lost.length} lost.`);
  console.log(`In those played, ${answered} datagrams were answered within a second, and ${unanswered} were not.`);
  console.log(
    `The games completed ${sum(matches, ({ errands }) => errands?.done ?? 0)} look-ups and calls to a Service.`,
  );
  const unexcused = lost.flatMap((match) => {
    const excuse = excuseFor(match, destructions);
    const story = `${match.ticket} on ${match.node} was lost: ${match.lostBecause}`;
    if (!excuse) return [story];
    const lateMs = match.allocatedAt - excuse.at;
    const late = lateMs > 0 ? ` ${formatDuration(lateMs)} before the allocation, unknown to the cluster` : '';
    console.log(`  ${story}. The machine was ${excuse.how}${late}.`);
    return [];
  });
  return [...unexcused, ...failedErrands(matches), ...doubleBookings(matches), ...referee.faults];
}
