// Strikes the real scaler at one of its changing calls, and says what must be true afterwards.
import { expect } from 'vitest';
import { MINUTE, SECOND } from '../../src/base/clock.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { type Holding, LEASE_MS } from '../../src/records/lease.js';
import { type Point, pointsIn, subjectOf } from '../provision/proofs/matrix.js';
import type { EventName } from '../simulation/minions/events.js';
import type { Kill } from '../simulation/minions/model/scaler-pod.js';
import type { Play } from '../simulation/minions/play.js';
import { upWithScaler } from '../simulation/minions/scaling.js';
import type { Stage } from '../simulation/minions/stage.js';
import type { TestCloud } from '../support/cloud.js';

export interface Scenario {
  readonly event: EventName;
  readonly launches: number;
  /** Afterwards. */
  readonly minions: number;
}

/** One after another they end where they began, so one cluster serves for every point. */
export const SCENARIOS = {
  'scale-up': { event: 'six servers are wanted', launches: 2, minions: 3 },
  'scale-in': { event: 'two servers are wanted', launches: 0, minions: 1 },
  repair: { event: 'a minion is stopped', launches: 1, minions: 1 },
} satisfies Record<string, Scenario>;

// Longer than a killed scaler's lock lasts, so that the next one must decide before a search shows the launch.
const SEARCH_LAG = { kind: 'invisible', action: 'RunInstances', lagMs: 40 * SECOND, onlySearches: true } as const;

const lagAt = ({ action, mentions }: Point) =>
  action === 'RunInstances' || mentions?.includes('launches') ? [SEARCH_LAG] : [];

/** One minion, with a max so high that it would hide no twin. */
export async function smallCluster(stage: Stage) {
  // A stop outlasts the time between the scaler's looks, so every repair begins with a drain, and makes the same calls.
  const traits = { hasFleet: true, idleServers: 2, stopMs: 30 * SECOND };
  const play = await stage.begin({ traits, flickerMs: 2 * SECOND });
  await play.step({ commands: [upWithScaler(1, 9)] });
  await play.rest();
  return play;
}

/** Returns the scaler's changing calls, once it has left no twin and no orphan. */
export async function playThrough(cloud: TestCloud, play: Play, scenario: Scenario, kill?: Kill) {
  const { scaler, machines } = play.world;
  const before = { deeds: scaler.deeds.length, machines: machines.length, kills: scaler.kills };
  const lifts = (kill ? [kill, ...lagAt(kill)] : []).map((mishap) => scaler.inject(mishap));
  await play.befall(scenario);
  await play.rest();
  await waitFor(
    'the account to be tidy',
    { clock: cloud.clock, everyMs: 2 * SECOND, withinMs: 3 * MINUTE },
    async () => {
      const orphan = await orphanIn(cloud, play);
      return orphan ? notYet(orphan) : done(undefined);
    },
  );
  for (const lift of lifts) lift();
  const end = { launches: machines.length - before.machines, minions: play.world.minions.length };
  expect(end).toEqual({ launches: scenario.launches, minions: scenario.minions });
  expect(scaler.kills - before.kills, 'the point was reached').toBe(kill ? 1 : 0);
  return pointsIn(scaler.deeds.slice(before.deeds));
}

async function orphanIn({ ec2, ssm, clock }: TestCloud, { world }: Play) {
  const { Parameters = [] } = await ssm.getParametersByPath({ Path: '/kube-up/kube-up/lock' });
  const [lease, ...others] = Parameters.map(({ Value }) => JSON.parse(Value!) as Holding);
  if (others.length > 0) return `${Parameters.length} leases of the lock`;
  if (!lease?.released && clock.now() < (lease?.renewedAt ?? 0) + LEASE_MS) return 'a lock that is held';
  const { RouteTables = [] } = await ec2.describeRouteTables();
  const routes = RouteTables.flatMap(({ Routes = [] }) => Routes).filter(({ GatewayId }) => !GatewayId);
  const targets = routes.map(({ InstanceId }) => InstanceId).sort();
  const machines = [world.master!, ...world.minions].map(({ id }) => id).sort();
  return targets.join() === machines.join() ? undefined : `routes to ${targets.join()}, not to ${machines.join()}`;
}

/** Returns as the scaler's call at that point is answered. */
export async function playUntil(play: Play, scenario: Scenario, point: Point) {
  const { action, mentions, skip } = point;
  for (const lag of lagAt(point)) play.world.scaler.inject(lag);
  const { deeds } = play.world.scaler;
  const from = deeds.length;
  const reached = new Promise<void>((resolve) => {
    play.onDeed = () => {
      const alike = deeds.slice(from).filter((deed) => deed.action === action && subjectOf(deed) === mentions);
      if (alike.length > skip) resolve();
    };
  });
  await play.befall(scenario);
  const missed = play.rest().then(() => `The scaler came to rest before ${JSON.stringify(point)}`);
  expect(await Promise.race([reached, missed])).toBeUndefined();
}
