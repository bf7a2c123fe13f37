// The whole loop, over hours of a virtual clock.
import { afterEach, describe, expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/base/clock.js';
import type { GivenSettings } from '../../src/config/index.js';
import { drainReasonOf } from '../../src/machines/index.js';
import { Event, Node, Secret } from '../../src/resources/core/index.js';
import { ZONES } from './model/account.js';
import { BOOT_MS, World } from './model/world.js';

const SERVING_MS = BOOT_MS + 20 * SECOND;

let world: World;

/** With five ports on each minion. */
async function running(replicas: number, given: GivenSettings = {}) {
  world = new World({ minMinions: 1, maxMinions: 3, idleAfter: '2m', ...given });
  world.scale(replicas);
  await world.pass(SERVING_MS);
  return world.minions;
}

const launches = () => world.callsOf('ec2:RunInstances').map(({ input }) => `${input.MaxCount} ${input.InstanceType}`);
const drainOf = (name: string) => drainReasonOf(world.api.get(Node, { name }));
const said = () => world.status.decisions.map(({ message }) => message).join('\n');

afterEach(() => {
  world.stop();
  expect(world.warnings.filter((line) => /TypeError|RangeError|model/.test(line))).toEqual([]);
});

describe('size', () => {
  test('grows to its limit in one launch, says so, and comes back to the minion with the match', async () => {
    await running(2);
    world.scale(40);
    await world.pass(SERVING_MS);
    expect(launches()).toEqual(['1 c6i.large', '2 c6i.large']);
    expect(world.status.groups).toEqual([{ name: 'default', min: 1, max: 3, needed: 8, reason: 'it is at its limit' }]);
    expect(world.status.problems).toMatchObject([
      {
        code: 'group-at-limit',
        message: expect.stringContaining('25 of the fleet default/arena'),
        remedy: expect.stringContaining('--max-minions 8'),
      },
    ]);

    const playing = world.minions[2]!;
    world.startMatchOn(playing, HOUR);
    world.scale(2);
    await world.pass(110 * SECOND);
    expect(world.minions.map(drainOf)).toEqual([undefined, undefined, undefined]);
    await world.pass(30 * SECOND);
    expect([world.minions, world.account.routes.size, world.api.all(Node).length]).toEqual([[playing], 1, 2]);
    expect([world.matchesEnded, world.problems]).toEqual([0, []]);
    expect(said()).toMatch(
      /Launched 2 minions \(c6i.large\) for the fleet default\/arena[^]*not been needed for 2m[^]*Terminated/,
    );
    expect(world.api.all(Event).map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(['Launch', 'GroupAtLimit', 'Drain', 'Terminate']),
    );
  });

  test('a draining minion waits for its match with no deadline, and is taken back before any launch', async () => {
    for (const id of await running(10)) world.startMatchOn(id, 5 * HOUR);
    world.scale(2);
    await world.pass(HOUR);
    expect(world.minions.map(drainOf).sort()).toEqual(['idle', undefined]);
    world.scale(10);
    await world.pass(5 * SECOND);
    expect([world.minions.map(drainOf), launches().length, world.games.waiting]).toEqual([
      [undefined, undefined],
      1,
      0,
    ]);
  });

  test('a need that comes back for a moment starts the idle time again', async () => {
    await running(10);
    for (const replicas of [2, 10, 2, 10, 2]) {
      world.scale(replicas);
      await world.pass(replicas === 2 ? 100 * SECOND : 2 * SECOND);
    }
    expect(world.minions.map(drainOf)).toEqual([undefined, undefined]);
  });

  test('goes to no minions, and wakes again', async () => {
    expect(await running(0, { minMinions: 0 })).toEqual([]);
    for (const [replicas, minions] of [
      [1, 1],
      [0, 0],
      [6, 2],
    ] as const) {
      world.scale(replicas);
      await world.pass(3 * MINUTE);
      expect([world.minions.length, world.games.waiting]).toEqual([minions, 0]);
    }
  });

  test('follows a max that is lowered, without ending a match', async () => {
    for (const id of await running(15)) world.startMatchOn(id, 10 * MINUTE);
    world.configure({ maxMinions: 1 });
    await world.pass(MINUTE);
    expect(world.minions.map(drainOf).sort()).toEqual(['idle', 'idle', undefined]);
    await world.pass(10 * MINUTE);
    expect([world.minions.length, world.matchesEnded]).toEqual([1, 0]);
  });

  test('walks the types, avoids the one that ran out for three minutes, and reports when all have', async () => {
    await running(5, { instanceType: ['c6i.large', 'c5.large'], maxMinions: 9 });
    let gone = ['c6i.large'];
    world.account.refuses = (_, { InstanceType = '' }) =>
      gone.includes(InstanceType) ? 'InsufficientInstanceCapacity' : undefined;
    for (const replicas of [10, 15]) {
      world.scale(replicas);
      await world.pass(10 * SECOND);
    }
    expect(launches().slice(1)).toEqual(['1 c6i.large', '1 c5.large', '1 c5.large']);
    gone = ['c6i.large', 'c5.large'];
    world.scale(20);
    await world.pass(MINUTE);
    expect([world.problems, launches().length]).toEqual([['no-capacity'], 5]);
    gone = [];
    await world.pass(2 * MINUTE);
    expect([world.problems, launches().at(-1), world.minions.length]).toEqual([[], '1 c6i.large', 4]);
  });

  test('passes over a type that is forbidden, and one that is reclaimed while it boots', async () => {
    await running(5, { instanceType: ['m5.large', 'c6i.large', 'c5.large'], maxMinions: 9, spot: true });
    world.account.refuses = (_, { InstanceType }) =>
      InstanceType === 'm5.large' ? 'UnauthorizedOperation' : undefined;
    world.scale(15);
    await world.pass(30 * SECOND);
    for (const id of world.minions.slice(1)) world.lose(id, 'Server.SpotInstanceTermination');
    await world.pass(SERVING_MS + 20 * SECOND);
    expect([launches().slice(1), world.games.waiting]).toEqual([['2 m5.large', '2 c6i.large', '2 c5.large'], 0]);
  });

  test("an image of the user's that is gone stops only the launches, and says so", async () => {
    const [first] = await running(2);
    world.account.refuses = (action) => (action === 'ec2:DescribeImages' ? 'InvalidAMIID.NotFound' : undefined);
    world.configure({ image: 'ami-0123456789abcdef0' });
    await world.pass(30 * SECOND);
    world.account.routes.clear();
    world.scale(10);
    await world.pass(MINUTE);
    expect([launches().length, [...world.account.routes.values()]]).toEqual([1, [first]]);
    expect(world.status.problems).toMatchObject([
      { code: 'scaler-failing', message: expect.stringContaining('ami-0123456789abcdef0 is not available') },
    ]);
  });

  test('keeps up with a ramp that needs a launch every few seconds', async () => {
    await running(5, { maxMinions: 99 });
    for (let second = 1; second <= 120; second++) {
      world.scale(5 + 2 * second);
      await world.pass(SECOND);
    }
    expect([world.warnings, launches().length > 35]).toEqual([[], true]);
  });

  test("a restart in such a ramp forgets no group's launch, though no search shows it yet", async () => {
    const groups = [{ name: 'x'.repeat(30), min: 0, max: 99 }];
    await running(0, { minMinions: 0, maxMinions: 1, zones: ZONES, groups });
    world.account.searchLagMs = 85 * SECOND;
    for (let second = 1; second <= 50; second++) {
      world.scale(5 * second);
      await world.pass(SECOND);
    }
    const before = launches();
    world.start();
    await world.pass(10 * SECOND);
    expect(before.length).toBeGreaterThan(30);
    expect([launches(), world.warnings]).toEqual([before, []]);
  });

  test('while idle, it writes only its lease and calls AWS nine times a minute', async () => {
    await running(7);
    const [writes, calls] = [world.writes.length, world.account.calls.length];
    await world.pass(10 * MINUTE);
    expect(new Set(world.writes.slice(writes))).toEqual(new Set(['leases']));
    expect(world.account.calls.slice(calls).filter(({ action }) => !/:(Describe|Get)/.test(action))).toEqual([]);
    expect(world.account.calls.length - calls).toBeLessThanOrEqual(90);
  });
});

describe('repair', () => {
  const stop = (id: string) => {
    world.account.instances.get(id)!.State = { Name: 'stopped' };
    world.games.removeHost(id);
  };

  test.each([
    ['terminated', (id: string) => world.lose(id)],
    ['stopped', stop],
  ])('a minion that is %s loses its Node and its route, and is replaced', async (_, befall) => {
    const [dead, other] = await running(10);
    world.startMatchOn(dead!, HOUR);
    befall(dead!);
    await world.pass(SERVING_MS + 20 * SECOND);
    expect(world.minions).toEqual([other, expect.not.stringContaining(dead!)]);
    expect([...world.account.routes.values()].sort()).toEqual(world.minions);
    expect([world.api.find(Node, { name: dead! }), world.games.waiting]).toEqual([undefined, 0]);
  });

  test('spot notices start replacements at once, past the max by no more than its allowance', async () => {
    const [first, second] = await running(15);
    for (const id of [first!, second!]) {
      world.startMatchOn(id, HOUR);
      world.interrupt(id);
    }
    await world.pass(3 * SECOND);
    expect(world.minions).toHaveLength(4);
    await world.pass(110 * SECOND);
    expect(world.minions).toHaveLength(4);
    await world.pass(3 * MINUTE);
    expect([world.minions.length, world.games.waiting, world.matchesEnded]).toEqual([3, 0, 0]);
  });

  test("a silent minion is replaced at once, and terminated only on its agent's word", async () => {
    const [silent] = await running(10);
    world.silence(silent!);
    await world.pass(3 * SECOND);
    expect(world.minions).toHaveLength(3);
    await world.pass(HOUR);
    expect([world.minions.length, drainOf(silent!)]).toEqual([3, 'broken']);
    world.vouchFor(silent!);
    await world.pass(5 * SECOND);
    expect(world.minions).not.toContain(silent);
  });

  test('or after terminateSilentAfter, but not by a scaler that has only just started', async () => {
    const [silent] = await running(10, { terminateSilentAfter: '30m' });
    world.silence(silent!);
    await world.pass(29 * MINUTE);
    world.start();
    await world.pass(110 * SECOND);
    expect(world.minions).toContain(silent);
    await world.pass(20 * SECOND);
    expect(said()).toContain(`Terminated ${silent}: it has been silent for 30m.`);
  });

  test.each([0, 2 * HOUR])('one whose Node was deleted counts as silent, also to a scaler %i ms later', async (ms) => {
    const [id] = await running(10, { terminateSilentAfter: '30m' });
    world.startMatchOn(id!, 5 * HOUR);
    await world.pass(ms);
    world.games.hosts.get(id!)!.state = 'closed';
    if (ms > 0) world.start();
    world.api.delete(Node, { name: id! });
    await world.pass(SERVING_MS + 20 * SECOND);
    expect(world.games.waiting).toBe(0);
    await world.pass(27 * MINUTE);
    expect(world.minions).toContain(id);
    await world.pass(2 * MINUTE);
    expect(world.minions).not.toContain(id);
  });

  test('a route and a source/dest check are mended', async () => {
    const [id] = await running(2);
    world.account.routes.clear();
    world.account.instances.get(id!)!.SourceDestCheck = true;
    await world.pass(25 * SECOND);
    expect([[...world.account.routes.values()], world.account.instances.get(id!)!.SourceDestCheck]).toEqual([
      [id],
      false,
    ]);
  });

  test('with EC2 failing for ten minutes it says so, blames no boot, and then catches up', async () => {
    await running(2);
    world.scale(10);
    await world.pass(5 * SECOND);
    world.account.refuses = (action) => (action.startsWith('ec2:') ? 'Unavailable' : undefined);
    world.scale(15);
    await world.pass(11 * MINUTE);
    expect(world.problems).toContain('scaler-failing');
    world.account.refuses = () => undefined;
    await world.pass(SERVING_MS + 40 * SECOND);
    expect([world.games.waiting, world.problems, world.callsOf('ec2:TerminateInstances')]).toEqual([0, [], []]);
    expect(world.minions).toHaveLength(3);
  });

  test('a minion that cannot be terminated holds up nothing else', async () => {
    await running(10);
    world.account.refuses = (action) => (action === 'ec2:TerminateInstances' ? 'OperationNotPermitted' : undefined);
    world.silence(world.minions[0]!);
    await world.pass(10 * SECOND);
    world.vouchFor(world.minions[0]!);
    world.scale(15);
    await world.pass(5 * MINUTE);
    expect([world.games.waiting, world.problems]).toEqual([0, ['scaler-failing']]);
    expect(world.callsOf('ec2:TerminateInstances').length).toBeLessThan(15);
  });
});

describe('brakes', () => {
  test('when a quarter fall silent together nothing is terminated, and they serve again as they were', async () => {
    const cutOff = (await running(40, { maxMinions: 8, terminateSilentAfter: '10m' })).slice(0, 2);
    for (const id of cutOff) {
      world.silence(id);
      await world.pass(10 * SECOND);
      world.vouchFor(id);
    }
    await world.pass(30 * MINUTE);
    expect(world.problems).toContain('nodes-silent');
    expect([world.callsOf('ec2:TerminateInstances'), cutOff.map(drainOf), world.minions.length]).toEqual([
      [],
      [undefined, undefined],
      9,
    ]);
    for (const id of cutOff) world.silence(id, false);
    await world.pass(MINUTE);
    expect([world.minions.length, world.problems, world.games.waiting]).toEqual([8, [], 0]);
  });

  test('the last minion to be heard again after a partition is neither ended nor drained', async () => {
    const cutOff = await running(15, { terminateSilentAfter: '10m' });
    for (const id of cutOff) {
      world.startMatchOn(id, 5 * HOUR);
      world.silence(id);
    }
    await world.pass(12 * MINUTE);
    for (const id of cutOff) {
      world.silence(id, false);
      await world.pass(MINUTE);
    }
    expect([world.matchesEnded, cutOff.map(drainOf)]).toEqual([0, expect.not.arrayContaining(['broken'])]);
  });

  test('boots that keep failing are tried one at a time, ever more seldom, and reported with their console', async () => {
    await running(5, { maxMinions: 9 });
    world.bootsFail = true;
    world.scale(15);
    await world.pass(2 * HOUR);
    expect(launches().slice(1, 5)).toEqual(['2 c6i.large', '2 c6i.large', '1 c6i.large', '1 c6i.large']);
    expect(launches().length).toBeLessThan(13);
    expect(world.status.problems).toMatchObject([
      { code: 'boots-failing', output: expect.stringContaining('E: no such package') },
    ]);
    world.bootsFail = false;
    world.configure({ diskGb: 40 });
    await world.pass(SERVING_MS + 20 * SECOND);
    expect([world.minions.length, world.problems, world.games.waiting]).toEqual([3, [], 0]);
  });

  test('it soon stops offering the join token of a booting minion that a command has terminated', async () => {
    await running(5);
    world.scale(10);
    await world.pass(30 * SECOND);
    const tokens = () => world.api.all(Secret);
    expect(tokens()).toHaveLength(1);
    const { metadata } = tokens()[0]!;
    world.lose(world.minions[1]!, 'Client.UserInitiatedShutdown');
    let withdrawals = 0;
    for (let second = 0; second < 20; second++) {
      if (world.api.find(Secret, metadata)) {
        world.api.delete(Secret, metadata);
        withdrawals++;
      }
      await world.pass(SECOND);
    }
    expect(withdrawals).toBeLessThanOrEqual(3);
  });

  test('it launches nothing, and leaves no lock, once the records are gone', async () => {
    await running(2);
    world.account.parameters.clear();
    world.scale(15);
    await world.pass(MINUTE);
    expect([launches().length, world.account.parameters.size]).toEqual([1, 0]);
  });
});
