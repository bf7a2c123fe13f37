import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/base/clock.js';
import { useCloud } from '../support/cloud.js';
import { failureOf, minionIds, Operator, problemCodes } from '../support/operator.js';

let onCall = (_action: string) => {};
const cloud = useCloud({ onCall: ({ action }) => onCall(action) });
const me = new Operator(cloud);

const launched = async () =>
  (await cloud.ec2.describeInstances({})).Reservations!.flatMap(({ Instances }) => Instances);

/** As when the process dies: after this call has acted, nothing more of the command's arrives. */
async function killedAfter(action: string, command: (signal: AbortSignal) => Promise<unknown>) {
  const stop = new AbortController();
  let lift = () => {};
  onCall = (seen) => {
    if (seen !== action || stop.signal.aborted) return;
    lift = cloud.inject({ kind: 'error', code: 'Killed', status: 400 });
    stop.abort();
  };
  await command(stop.signal).catch(() => undefined);
  lift();
  onCall = () => {};
  return stop.signal.aborted;
}

test('grow, killed just after RunInstances three times over, launches each minion once', async () => {
  await me.up();
  cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 10 * MINUTE, onlySearches: true });
  for (let round = 0; round < 3; round++) {
    expect(await killedAfter('RunInstances', (signal) => me.grow({ to: 4, signal }))).toBe(true);
  }
  await me.grow({ to: 4 });
  expect(await launched()).toHaveLength(5);
  const tokens = cloud.calls.filter(({ action }) => action === 'RunInstances').map(({ params }) => params.ClientToken);
  expect(new Set(tokens.slice(-4)).size).toBe(1);
});

test.each([0, 1])('up, killed just before launch %i, sends its stored token again at once', async (skip) => {
  const stop = new AbortController();
  const lift = cloud.inject({ kind: 'server-error', action: 'RunInstances', skip });
  let seen = 0;
  onCall = (action) => action === 'RunInstances' && seen++ === skip && stop.abort();
  await failureOf(me.up({ minions: 1 }, { signal: stop.signal }));
  onCall = () => {};
  lift();

  const start = cloud.clock.now();
  expect((await me.up()).problems).toEqual([]);
  expect(cloud.clock.now() - start).toBeLessThan(45 * SECOND);
  const tokens = cloud.calls.filter(({ action }) => action === 'RunInstances').map(({ params }) => params.ClientToken);
  expect([tokens.length, new Set(tokens).size]).toEqual([3, 2]);
});

test("a failed command's join token is in no later machine's user-data", async () => {
  await killedAfter('ModifyInstanceAttribute', (signal) => me.up({ minions: 1 }, { signal }));
  await me.up({ minions: 2 });
  const tokens = cloud.calls
    .filter(({ action, outcome }) => action === 'RunInstances' && outcome === 'ok')
    .map(({ params }) => gunzipSync(Buffer.from(params.UserData as string, 'base64')).toString())
    .map((script) => /^TOKEN_SECRET=([a-z0-9]{16})$/m.exec(script)![1]);
  expect(new Set(tokens).size).toBe(3);
});

test('status straight after a grow waits for the minions that searches still miss', async () => {
  await me.up({ minions: 0 });
  cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 30 * SECOND, onlySearches: true });
  await killedAfter('CreateRoute', (signal) => me.grow({ to: 1, signal }));
  expect(await me.status()).toMatchObject({ problems: [], nodes: [{ role: 'master' }, { role: 'minion' }] });
});

test('a launch by a machine whose clock is slow is not taken for an old one', async () => {
  await me.up({ minions: 0 });
  cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 40 * SECOND, onlySearches: true });
  const clock = { after: cloud.clock.after.bind(cloud.clock), now: () => cloud.clock.now() - 3 * MINUTE };
  await killedAfter('CreateRoute', (signal) => me.grow({ to: 2, signal, clock }));
  await me.up();
  expect(await launched()).toHaveLength(3);
});

test('a grow that launches the master again adds its number once', async () => {
  const lift = cloud.inject({ kind: 'deny', action: 'RunInstances' });
  await failureOf(me.up({ minions: 0 }));
  lift();
  cloud.inject({ kind: 'kill-pending', times: 1 });
  expect(minionIds(await me.grow({ count: 2 }))).toHaveLength(2);
});

test('a relative grow or shrink that was stopped is finished by the same command, not repeated', async () => {
  await me.up({ minions: 1 });
  await killedAfter('CreateRoute', (signal) => me.grow({ count: 2, signal }));
  expect(minionIds(await me.grow({ count: 2 }))).toHaveLength(3);
  await killedAfter('DeleteRoute', (signal) => me.shrink({ signal }));
  expect(minionIds(await me.shrink())).toHaveLength(2);
  expect(minionIds(await me.shrink())).toHaveLength(1);
});

test('up again, while searches miss the new instances for 30 s, launches nothing', async () => {
  cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 30 * SECOND, onlySearches: true });
  const stop = new AbortController();
  onCall = (action) => action === 'ModifyInstanceAttribute' && stop.abort();
  const stopped = await failureOf(me.up({}, { signal: stop.signal }));
  onCall = () => {};
  expect(stopped.message).toBe('Stopped.');
  expect(stopped.remedy).toMatch(/same command to go on.*`kube-up down`.*\nStill billed in us-east-1: .*Elastic IP/);

  expect((await me.up()).problems).toEqual([]);
  expect(await launched()).toHaveLength(3);
});

test('a lost reply leaves no twin, however long what it made stays invisible', async () => {
  cloud.inject({ kind: 'drop-reply', action: 'CreateSecurityGroup', times: 1 });
  cloud.inject({ kind: 'invisible', action: 'CreateSecurityGroup', lagMs: 10 * SECOND });
  for (const action of ['CreateVpc', 'AllocateAddress']) {
    cloud.inject({ kind: 'drop-reply', action, times: 1 });
    cloud.inject({ kind: 'invisible', action, times: 1, lagMs: 25 * SECOND });
  }
  expect((await me.up({ minions: 0 })).problems).toEqual([]);
  const { groups, vpcs, addresses } = await cloud.snapshot();
  expect(
    groups
      .filter(({ Tags }) => Tags?.length)
      .map(({ GroupName }) => GroupName)
      .sort(),
  ).toEqual(['kube-up-kube-up-master', 'kube-up-kube-up-minion']);
  expect(cloud.calls.filter(({ action }) => action === 'CreateVpc')).toHaveLength(2);
  expect(vpcs.filter(({ IsDefault }) => !IsDefault)).toHaveLength(1);
  expect(addresses).toHaveLength(1);
});

test('ten new minions that answer NotFound for 5 s are all wired, and none is launched again', async () => {
  await me.up({ minions: 0 });
  cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 5 * SECOND });
  const report = await me.grow({ count: 10 });
  expect(report.problems).toEqual([]);
  expect(minionIds(report)).toHaveLength(10);
  expect(await launched()).toHaveLength(11);
});

test('grow 5 with capacity for 2 wires the 2, says why, and is finished later by the same command', async () => {
  await me.up({ minions: 0 });
  const lift = cloud.inject({ kind: 'capacity', instances: 2 });
  const start = cloud.clock.now();
  const error = await failureOf(me.grow({ count: 5 }));
  expect(cloud.clock.now() - start).toBeLessThan(MINUTE);
  expect(error.message).toMatch(/Only 2 of 5 minions launched.*InsufficientInstanceCapacity/);
  expect(error.remedy).toMatch(/Still billed in us-east-1: 3 instances/);
  expect(problemCodes(await me.status())).toEqual(['minions-missing']);

  lift();
  expect(minionIds(await me.grow({ count: 5 }))).toHaveLength(5);
});

test('with room for 2 routes, grow 3 names the quota and keeps no unrouted minion', async () => {
  await me.up({ minions: 0 });
  const limit = (await me.routeTable()).Routes!.filter(({ GatewayId }) => GatewayId !== 'local').length + 2;
  cloud.inject({ kind: 'quota', name: 'routes', limit });
  const error = await failureOf(me.grow({ count: 3 }));
  expect(error.message).toMatch(/Routes per route table/);
  const report = await me.status();
  expect(minionIds(report)).toHaveLength(2);
  expect(problemCodes(report)).toEqual(['minions-missing']);
});

test('a machine that dies before it runs is replaced once, and then reported', async () => {
  cloud.inject({ kind: 'kill-pending', times: 1 });
  expect((await me.up({ minions: 1 })).problems).toEqual([]);
  expect(me.notices.join()).toMatch(/ended before it ran/);

  cloud.inject({ kind: 'kill-pending' });
  const before = (await launched()).length;
  expect((await failureOf(me.grow())).message).toMatch(/ended before it ran: \w/);
  expect(await launched()).toHaveLength(before + 2);
});

test('the longest name with every option fits in user-data and in SSM, or is refused before any create', async () => {
  const long = (prefix: string) => prefix.padEnd(63, 'x');
  const labels = (count: number) =>
    Object.fromEntries(Array.from({ length: count }, (_, n) => [long(`k${n}`), long('v')]));
  const settings = (count: number) => ({
    name: long('n'),
    groups: [{ name: long('g'), size: 1, labels: labels(count) }],
    tags: labels(10),
    reservedCpu: '999999m',
    reservedMemory: '999999999Ki',
  });
  expect((await failureOf(me.up(settings(50)))).message).toMatch(/The settings take \d+ bytes/);
  expect(cloud.calls.filter(({ changing }) => changing)).toEqual([]);
  expect((await me.up(settings(30))).problems).toEqual([]);
});
