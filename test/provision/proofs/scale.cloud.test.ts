import { expect, test } from 'vitest';
import { podCidrOf } from '../../../src/base/cidr.js';
import { MINUTE } from '../../../src/base/clock.js';
import { useCloud } from '../../support/cloud.js';
import { failureOf, inspector, minionIds, Operator, operatorNamed } from '../../support/operator.js';

const cloud = useCloud();

const launches = () => cloud.calls.filter(({ action, outcome }) => action === 'RunInstances' && outcome === 'ok');

test('200 minions come up and go down, with throttling and paging on', { timeout: 15 * MINUTE }, async () => {
  const empty = await cloud.snapshot();
  const { up, down } = new Operator(cloud);
  // Someone else in the account is using up the bucket too.
  cloud.inject({
    kind: 'error',
    action: 'CreateRoute',
    code: 'RequestLimitExceeded',
    status: 503,
    skip: 60,
    times: 30,
  });

  const report = await up({ minions: 200 });
  const { instances, routeTables } = await cloud.snapshot();
  expect(report.problems).toEqual([]);
  expect(report.nodes).toHaveLength(201);
  // On a slow machine the launch outlasts the SDK's own timeout, and is repeated.
  expect(new Set(launches().map(({ params }) => params.ClientToken)).size).toBe(2);
  expect(instances.filter((each) => each.State?.Name === 'running' && !each.SourceDestCheck)).toHaveLength(201);
  const ranges = { nodeCidr: '10.0.0.0/21', podCidr: '10.128.0.0/13' };
  const routes = routeTables.flatMap(({ Routes = [] }) => Routes).filter(({ GatewayId }) => !GatewayId);
  expect(routes.map((route) => `${route.DestinationCidrBlock} ${route.InstanceId} ${route.State}`).sort()).toEqual(
    instances.map((each) => `${podCidrOf(each.PrivateIpAddress!, ranges)} ${each.InstanceId} active`).sort(),
  );
  // Calls are paced, so the front's own buckets refuse next to none.
  expect(cloud.calls.filter(({ outcome }) => outcome === 'RequestLimitExceeded').length).toBeLessThan(30 + 20);

  await down();
  expect(await cloud.snapshot()).toEqual(empty);
  const pageTokens = cloud.calls
    .filter(({ action }) => action === 'DescribeInstances')
    .map((call) => call.params.NextToken);
  expect(new Set(pageTokens).size).toBeGreaterThan(3);
});

test('shrink then grow, and down then up under the same name, spend no client token twice', async () => {
  const { up, grow, shrink, down } = new Operator(cloud);
  const empty = await cloud.snapshot();
  const first = await up({ minions: 2 });
  await shrink({ to: 0 });
  const second = await grow({ to: 2 });
  await down();
  expect(await cloud.snapshot()).toEqual(empty);
  const third = await up({ minions: 2 });

  expect([...second.problems, ...third.problems]).toEqual([]);
  expect(new Set([first, second, third].flatMap(minionIds)).size).toBe(6);
  expect(new Set(launches().map(({ params }) => params.ClientToken)).size).toBe(5);
  expect(cloud.calls.filter(({ outcome }) => /^Idempotent|TooManyUpdates/.test(outcome))).toEqual([]);
});

test('two of `grow --to 5` at once leave exactly five minions, and the second is told who it waits for', async () => {
  await inspector(cloud).up({ minions: 1 });
  const pair = ['one', 'other'].map((name) => operatorNamed(name, cloud));
  await Promise.all(pair.map(({ grow }) => grow({ to: 5 })));

  expect(await new Operator(cloud).instances('minion')).toHaveLength(5);
  expect((await cloud.ec2.describeInstances()).Reservations?.flatMap((each) => each.Instances)).toHaveLength(6);
  expect(pair.flatMap(({ notices }) => notices).join('\n')).toMatch(
    /arn:aws:\S+ on \S+ has been running grow since \d/,
  );
});

test('two of `up` at once in an empty account make one cluster', async () => {
  const pair = ['one', 'other'].map((name) => operatorNamed(name, cloud));
  await Promise.all(pair.map(({ up }) => up({ minions: 1 })));
  const { vpcs, instances, addresses } = await cloud.snapshot();
  expect([vpcs.filter((vpc) => !vpc.IsDefault).length, instances.length, addresses.length]).toEqual([1, 2, 1]);
});

test('a command that waits too long for the cluster names its holder, and changes nothing', async () => {
  await inspector(cloud).up({ minions: 0 });
  // A fresh id is waited for longer than the lock is.
  cloud.inject({ kind: 'error', action: 'CreateRoute', code: 'InvalidInstanceID.NotFound', status: 400 });
  const stop = new AbortController();
  const holder = failureOf(operatorNamed('holder', cloud).grow({ to: 1, signal: stop.signal }));
  await expect
    .poll(() => cloud.calls.some(({ action, accessKeyId }) => action === 'CreateRoute' && accessKeyId === 'holder'), {
      interval: 5,
    })
    .toBe(true);

  const { message } = await failureOf(operatorNamed('second', cloud).down());
  expect(message).toMatch(/has been running grow since/);
  expect(cloud.calls.filter(({ accessKeyId, changing }) => accessKeyId === 'second' && changing)).toEqual([]);
  stop.abort();
  expect((await holder).remedy).toMatch(/same command.*kube-up down.*Still billed.*2 instances/s);
});

/** A `grow` by one whose minion never leaves pending. */
async function stuckGrow() {
  await inspector(cloud).up({ minions: 1 });
  const empty = launches().length;
  cloud.inject({ kind: 'stuck-pending', times: 1 });
  const stop = new AbortController();
  const ended = failureOf(operatorNamed('first', cloud).grow({ signal: stop.signal }));
  await expect.poll(() => launches().length, { interval: 5 }).toBe(empty + 1);
  return { ended, stop, second: operatorNamed('second', cloud) };
}

test("a second grow adds its own minion, and does not wait for the first one's boot", async () => {
  const { ended, stop, second } = await stuckGrow();
  const start = cloud.clock.now();
  const { nodes } = await second.grow();
  expect(nodes.map(({ state }) => state).sort()).toEqual(['pending', 'running', 'running', 'running']);
  expect(cloud.clock.now() - start).toBeLessThan(45_000);
  stop.abort();
  await ended;
});

test('a grow whose booting minion a shrink takes does not report success', async () => {
  const { ended, second } = await stuckGrow();
  expect(minionIds(await second.shrink({ to: 1 }))).toHaveLength(1);
  expect((await ended).message).toMatch(/Another command set the size of the group default to 1/);
  expect(await second.instances('minion')).toHaveLength(1);
});

test('a down under a booting grow leaves nothing, and the grow makes nothing more', async () => {
  const empty = await cloud.snapshot();
  const { ended, second } = await stuckGrow();
  await second.down();
  expect((await ended).message).toMatch(/Another command removed the cluster/);
  expect(await cloud.snapshot()).toEqual(empty);
});
