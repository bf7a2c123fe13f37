// Prints what the day came to.
import { sum } from '../../src/base/collections.js';
import { formatDuration } from '../../src/base/duration.js';
import { table } from '../bench/figures.js';
import type { Day } from './day.js';
import { breachesOfFence, doubleBookings, excuseFor, failedErrands, figuresOf } from './verdict.js';

/** It lasts until the next one begins. */
export interface Stage {
  readonly name: string;
  readonly since: number;
}

export function printFigures({ matchmaker: { matches, waits }, destructions }: Day, stages: readonly Stage[]): void {
  const end = Date.now() + 1;
  const row = ({ name, since }: Stage, until = end): string[] => {
    const {
      matches: begun,
      lost,
      refused,
      failed,
      longestWaitMs,
    } = figuresOf({ matches, waits, destructions }, since, until);
    return [
      name,
      formatDuration(until - since),
      ...[begun, lost, refused, failed].map(String),
      formatDuration(longestWaitMs),
    ];
  };
  const rows = stages.map((stage, n) => row(stage, stages[n + 1]?.since));
  const whole = row({ name: 'the day', since: stages[0]?.since ?? end });
  const header = ['Act', 'Time', 'Matches', 'Lost', 'Requests refused', 'Requests failed', 'Longest wait'];
  console.log(`\n${table(header, [...rows, whole])}`);
}

/** Prints the count of matches and why each was lost. Returns the promises that were broken. */
export function judge({ matchmaker: { matches }, destructions, fences, referee }: Day): string[] {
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
  const breaches = fences.flatMap((fence) => breachesOfFence(matches, fence));
  return [...unexcused, ...failedErrands(matches), ...doubleBookings(matches), ...breaches, ...referee.faults];
}
