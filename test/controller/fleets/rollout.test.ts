import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decideRollout, roomAtStart, type RolloutSituation } from '../../../src/controller/fleets/rollout.js';
import { headcount } from '../../support/servers.js';

const QUARTERS = { maxSurge: '25%', maxUnavailable: '25%' };
const set = (replicas: number, count: Parameters<typeof headcount>[0] = {}) => ({ replicas, count: headcount(count) });
const failing = (size: ReturnType<typeof set>) => ({ ...size, failing: true });

describe('one pass', () => {
  test.each<{ rule: string; sizes: [number, ...number[]] } & Partial<RolloutSituation>>([
    { rule: 'a first set gets everything at once', old: [], sizes: [10] },
    { rule: 'a surge rounds up and a dip rounds down', old: [set(10, { ready: 10 })], sizes: [3, 8] },
    {
      rule: 'the new set grows as old servers go',
      current: set(3, { starting: 3 }),
      old: [set(8, { ready: 8 })],
      sizes: [5, 8],
    },
    {
      rule: 'each new Ready server frees an old one',
      current: set(5, { ready: 2, starting: 3 }),
      old: [set(8, { ready: 8 })],
      sizes: [5, 6],
    },
    {
      rule: 'old servers that are not Ready go first',
      old: [set(5, { ready: 3, starting: 2 }), set(5, { ready: 5 })],
      sizes: [3, 3, 5],
    },
    {
      rule: 'a version that never started is dropped',
      old: [set(8, { ready: 8 }), set(5, { starting: 5 })],
      sizes: [0, 8, 0],
    },
    {
      rule: 'old servers that cannot start give up their room, though none is Ready',
      current: set(3, { cramped: 3 }),
      old: [failing(set(10, { blocked: 10 }))],
      sizes: [3, 0],
    },
    {
      rule: 'and so do old servers that keep dying',
      current: set(3, { cramped: 3 }),
      old: [failing(set(1, { starting: 1 }))],
      sizes: [10, 0],
    },
    {
      rule: 'an old server that dies is replaced while the new ones are not Ready',
      current: set(5, { starting: 5 }),
      old: [set(8, { ready: 7 })],
      sizes: [5, 8],
    },
    {
      rule: 'matches count towards the size',
      current: set(3, { ready: 3 }),
      old: [set(9, { allocated: 6, reserved: 1, ready: 2 })],
      sizes: [3, 0],
    },
    { rule: 'nothing starts while every place is a match', old: [set(10, { allocated: 10 })], sizes: [0, 0] },
    {
      rule: 'the dip is a share of the idle servers, not of the matches',
      wanted: 100,
      steps: { maxSurge: '10%', maxUnavailable: '10%' },
      old: [set(100, { allocated: 90, ready: 10 })],
      sizes: [10, 99],
    },
    { rule: 'a fleet of one keeps its server', wanted: 1, old: [set(1, { ready: 1 })], sizes: [1, 1] },
    {
      rule: 'even when told that one may be unavailable',
      wanted: 1,
      steps: { maxSurge: 1, maxUnavailable: 1 },
      old: [set(1, { ready: 1 })],
      sizes: [1, 1],
    },
    {
      rule: 'but gives it up when it may not surge',
      wanted: 1,
      steps: { maxSurge: 0, maxUnavailable: '25%' },
      old: [set(1, { ready: 1 })],
      sizes: [0, 0],
    },
    {
      rule: 'with no dip allowed, only the surge moves',
      steps: { maxSurge: 2, maxUnavailable: '0%' },
      old: [set(10, { ready: 10 })],
      sizes: [2, 10],
    },
    { rule: 'a larger fleet grows in the new version', wanted: 100, old: [set(10, { ready: 10 })], sizes: [100, 10] },
    {
      rule: 'but in the old one when the new one fails',
      wanted: 20,
      current: failing(set(5, { blocked: 5 })),
      old: [set(8, { ready: 8 })],
      sizes: [10, 15],
    },
    {
      rule: 'a cluster that was too small spares a share of what it holds',
      room: 4,
      old: [set(10, { ready: 4, cramped: 6 })],
      sizes: [3, 3],
    },
    {
      rule: 'a scale to zero empties every set',
      wanted: 0,
      current: set(5, { ready: 5 }),
      old: [set(8, { ready: 7, allocated: 1 })],
      sizes: [0, 0],
    },
    {
      rule: 'Recreate moves everything but the matches',
      steps: undefined,
      old: [set(10, { ready: 6, allocated: 4 })],
      sizes: [6, 0],
    },
  ])('$rule', ({ sizes: [current, ...old], ...situation }) => {
    expect(decideRollout({ wanted: 10, steps: QUARTERS, current: set(0), old: [], ...situation })).toEqual({
      current,
      old,
    });
  });
});

/** Plays a rollout to its end, with one new server turning Ready at a time. */
function play(wanted: number, allocated: number, steps: RolloutSituation['steps']) {
  let old = set(wanted, { allocated, ready: wanted - allocated });
  let current = set(0);
  const seen = { leastReady: Infinity, mostServers: 0 };
  for (let pass = 0; pass < wanted * 4 + 4; pass++) {
    const sizes = decideRollout({ wanted, steps, current, old: [old] });
    const oldReady = Math.min(old.count.ready, Math.max(0, sizes.old[0]! - allocated));
    seen.leastReady = Math.min(seen.leastReady, oldReady + current.count.ready);
    seen.mostServers = Math.max(seen.mostServers, allocated + old.count.ready + sizes.current);
    const ready = current.count.ready + Math.min(1, current.count.starting);
    old = set(sizes.old[0]!, { allocated, ready: oldReady });
    current = set(sizes.current, { ready, starting: sizes.current - ready });
  }
  return { ...seen, old: old.count.ready, updated: current.count.ready };
}

test('90 Allocated and 10 Ready at 10%, with a slow image, keep 9 Ready', () => {
  expect(play(100, 90, { maxSurge: '10%', maxUnavailable: '10%' })).toMatchObject({
    leastReady: 9,
    old: 0,
    updated: 10,
  });
});

test('any rollout ends, within its surge and its dip', () => {
  const small = fc.nat(5);
  fc.assert(
    fc.property(fc.nat(40), fc.nat(40), small, small, (idle, allocated, maxSurge, maxUnavailable) => {
      fc.pre(maxSurge + maxUnavailable > 0);
      const { leastReady, mostServers, ...end } = play(idle + allocated, allocated, { maxSurge, maxUnavailable });
      expect(end).toEqual({ old: 0, updated: idle });
      expect(leastReady).toBeGreaterThanOrEqual(idle - maxUnavailable);
      expect(mostServers).toBeLessThanOrEqual(idle + allocated + maxSurge);
    }),
    { seed: 1 },
  );
});

test.each([
  { rule: 'is not recorded when everything has a place', counts: [{ ready: 10 }], room: undefined },
  {
    rule: 'is what has a place, old matches too',
    counts: [{ allocated: 2 }, { ready: 4, starting: 1, cramped: 3 }],
    room: 7,
  },
  { rule: 'is not measured during a rollout that is stuck', counts: [{ ready: 8 }, { cramped: 5 }], room: undefined },
])('the room $rule', ({ counts, room }) => {
  expect(roomAtStart(counts.map(headcount))).toBe(room);
});
