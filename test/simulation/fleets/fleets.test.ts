import { expect, test } from 'vitest';
import { MINUTE } from '../../../src/base/clock.js';
import { simulate } from '../simulate.js';
import { simulation } from './index.js';

test('the promises hold in 60 histories, and these reach what matters', { timeout: 5 * MINUTE }, async () => {
  const coverage = await simulate(simulation, { count: 60, seed: 1 });
  expect([...coverage.keys()]).toEqual(
    expect.arrayContaining([
      'allocation: Allocated',
      'allocation: repeated',
      'server: Reserved',
      'server: PortAllocation, NoFreePort',
      'server: Shutdown, Moved',
      'server: Unhealthy, NodeNotReady',
      'server: Unhealthy, NodePressure',
      'rollout finished',
      'fault: a step with two leaders',
      'fault: expired watches',
      'fault: lost reply',
    ]),
  );
});

test.each([
  [720, 'an old version that keeps dying gives up its room'],
  [1182, 'a set stops trying the numbers of a full node'],
  [5152, 'and takes scattered numbers of another'],
])('history %i, which once failed: %s', async (seed) => {
  await expect(simulate(simulation, { count: 1, seed })).resolves.toBeDefined();
});

test('a game is refused a match on a server that ended before its agent restarted', async () => {
  expect((await simulate(simulation, { count: 1, seed: 122 })).has('game: refused a match')).toBe(true);
});

test('a server ends if a second leader has made its pod anew on another node', async () => {
  const lines: string[] = [];
  await simulate(simulation, { count: 1, seed: 1952, trace: (line) => lines.push(line) });
  expect(lines).toContainEqual(expect.stringContaining('c86xn Unhealthy PodGone'));
});

test('a seed plays the same history every time', async () => {
  const traces: string[][] = [[], []];
  for (const lines of traces) await simulate(simulation, { count: 2, seed: 1, trace: (line) => lines.push(line) });
  expect(traces[0]!.length).toBeGreaterThan(100);
  expect(traces[1]).toEqual(traces[0]);
});
