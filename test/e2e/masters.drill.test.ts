// Three masters in three zones, with a matchmaker on each route and a player on each minion. The tests run in order.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/clock.js';
import { EXAMPLE } from '../../src/install/index.js';
import { KubeClient } from '../../src/kube/index.js';
import { Lease } from '../../src/kube/leader.js';
import type { ClusterReport, StatusReport } from '../../src/provision/index.js';
import { Pod } from '../../src/resources/core/index.js';
import { CONTROLLER_NAME, Fleet, GameServer, isReady, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { allocate } from '../controller/allocation/clients.js';
import { clientsFor } from '../support/cloud.js';
import { useLocalCluster } from '../support/local-cluster.js';
import { destroyMaster, masterIds, mastersOf, terminateMaster } from '../support/masters.js';
import { keepPlaying, say } from '../support/player.js';
import { insist, type Route, throughApi, throughService } from './matchmaker.js';
import { PATIENT } from './scaled-cluster.js';

const cluster = useLocalCluster(
  'masters',
  '--example --backups --minions 1 --port-range 7000-7003 --allocator-cidr 0.0.0.0/0'.split(' '),
);
const SELDOM = { ...PATIENT, interval: 5 * SECOND };

const ec2 = () => clientsFor(cluster.report.endpoint).ec2;
const status = async () => JSON.parse((await cluster.start(['status', '--json'])).stdout) as StatusReport;
const clientOf = (address: string) =>
  new KubeClient({ ...cluster.api.connection, server: `https://${address}:6443`, servername: 'kubernetes' });

let addresses: string[];
let routes: Record<'api' | 'service', Route[]>;
const players = new Map<GameServer, ReturnType<typeof keepPlaying>>();
const handedOut: string[] = [];

/** One short match. Returns how long the matchmaker waited for it. */
async function playOnce(route: keyof typeof routes) {
  const startedAt = Date.now();
  const match = await insist(routes[route], `${route}-${startedAt}`);
  const waitedMs = Date.now() - startedAt;
  handedOut.push(match.metadata.name);
  expect(await say(match, 'EXIT')).toContain(match.metadata.name);
  return waitedMs;
}

/** Each member's name, if it votes and knows a leader. */
async function expectThreeHealthyMembers() {
  await expect.poll(async () => (await status()).problems, SELDOM).toEqual([]);
  const ids = masterIds(await status());
  const ask = (path: string) =>
    `cd /etc/kubernetes/pki/etcd; curl -sf --cacert ca.crt --cert peer.crt --key peer.key https://127.0.0.1:2379/v3/${path} -d '{"linearizable":true}'`;
  for (const id of ids) {
    const { members } = JSON.parse(await cluster.shell(id, ask('cluster/member/list'))) as {
      members: { name: string; isLearner?: boolean }[];
    };
    expect(members.map(({ name, isLearner }) => (isLearner ? 'a learner' : name)).sort()).toEqual(ids.toSorted());
  }
  expect(ids).toHaveLength(3);
}

test('a live cluster gains two masters, and its minions spread over their zones', async () => {
  const match = await insist([throughApi(cluster.api)], 'long-1');
  players.set(match, keepPlaying(match));
  const report = await cluster.json<ClusterReport>(['up', '--yes', '--masters', '3', '--minions', '3']);
  expect(new Set(report.nodes.map(({ role, zone }) => `${role} ${zone}`)).size).toBe(6);
  await expectThreeHealthyMembers();
  for (const { id } of mastersOf(report))
    expect(await cluster.shell(id, 'cat /etc/kubernetes/manifests/*')).not.toContain('leader-elect=false');

  await cluster.run(['certificate', 'matchmaker']);
  addresses = mastersOf(report).map(({ publicIp }) => publicIp!);
  routes = {
    api: addresses.map((address) => throughApi(clientOf(address))),
    service: addresses.map((address) => throughService(join(cluster.home, 'matchmaker'), address)),
  };
  // More than two minions hold, so that each has some.
  await cluster.api.patch(Fleet, EXAMPLE, { merge: { spec: { replicas: 10 } } });
  const ready = async () => (await cluster.api.list(GameServer)).items.filter(isReady);
  await expect.poll(ready, PATIENT).toHaveLength(9);
  for (let n = 2; new Set([...players.keys()].map(({ status }) => status.nodeName)).size < 3; n++) {
    const nodes = [...players.keys()].map(({ status }) => status.nodeName);
    const server = (await ready()).find(({ status }) => !nodes.includes(status.nodeName))!;
    await cluster.api.patch(GameServer, server.metadata, { merge: { metadata: { labels: { long: `${n}` } } } });
    const selectors = [{ matchLabels: { long: `${n}` } }];
    await expect
      .poll(async () => (await allocate(cluster.api, EXAMPLE.namespace, { selectors })).state)
      .toBe('Allocated');
    players.set(server, keepPlaying(server));
  }
  handedOut.push(...[...players.keys()].map(({ metadata }) => metadata.name));
});

test("with the leader's zone cut off, allocation resumes within 20 s by both routes", async ({ annotate }) => {
  const { nodes } = await status();
  const { spec } = await cluster.api.get(Lease, { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_NAME });
  const { items: pods } = await cluster.api.list(Pod, { namespace: SYSTEM_NAMESPACE });
  const leader = pods.find(({ metadata }) => spec.holderIdentity!.startsWith(metadata.name))!.spec.nodeName;
  const { zone } = nodes.find(({ id }) => id === leader)!;
  const [cutOff, leave] = [...players].find(
    ([{ status }]) => nodes.find(({ id }) => id === status.nodeName)!.zone === zone,
  )!;
  expect(await leave()).toBe('always answered');

  await cluster.run(['local', 'cut-off', zone!]);
  const waits = await Promise.all([playOnce('api'), playOnce('service')]);
  await annotate(`waited ${waits.join(' and ')} ms`);
  expect(Math.max(...waits)).toBeLessThan(20 * SECOND);
  for (let round = 0; round < 5; round++) await Promise.all([playOnce('api'), playOnce('service')]);
  await expect.poll(async () => (await status()).problems.map(({ code }) => code), SELDOM).toContain('node-not-ready');
  expect((await status()).problems).toContainEqual(
    expect.objectContaining({ code: 'master-unhealthy', subject: leader }),
  );
  await cluster.run(['backup']);

  await cluster.run(['local', 'reconnect']);
  await expectThreeHealthyMembers();
  players.set(cutOff, keepPlaying(cutOff));
});

test('a terminated master comes back on its disk, and one that lost its disk too joins in place of its member', async () => {
  await terminateMaster(ec2(), masterIds(await status())[1]!);
  await Promise.all([playOnce('api'), playOnce('service')]);
  await cluster.run(['up', '--yes']);
  await expectThreeHealthyMembers();

  await destroyMaster(ec2(), masterIds(await status())[0]!);
  await Promise.all([playOnce('api'), playOnce('service')]);
  await cluster.run(['up', '--yes']);
  await expectThreeHealthyMembers();
});

test('a new masterType replaces all three in turn, while allocation goes on', async ({ annotate }) => {
  const command = cluster.json<ClusterReport>(['up', '--yes', '--master-type', 't3.large']);
  let [isRunning, longestMs] = [true, 0];
  void command.catch(() => undefined).finally(() => (isRunning = false));
  while (isRunning) {
    longestMs = Math.max(longestMs, ...(await Promise.all([playOnce('api'), playOnce('service')])));
    await expect.poll(async () => (await status()).fleets[0]?.ready, SELDOM).toBeGreaterThan(5);
  }
  await annotate(`waited ${longestMs} ms at most`);
  expect(mastersOf(await command).map(({ instanceType }) => instanceType)).toEqual(Array(3).fill('t3.large'));
  await expectThreeHealthyMembers();
});

test('with two masters and their disks gone, restore brings back three', async () => {
  for (const id of masterIds(await status()).slice(1)) await destroyMaster(ec2(), id);
  expect((await status()).problems.map(({ code }) => code)).toContain('master-lost');
  await cluster.run(['restore', '--yes']);
  await Promise.all([playOnce('api'), playOnce('service')]);
  expect(mastersOf(await status()).map(({ ready }) => ready)).toEqual([true, true, true]);
  // A request that had to wait for a server is a problem until the controller has published that it got one.
  const codes = async () => (await status()).problems.map(({ code }) => code);
  await expect.poll(codes, SELDOM).toEqual(['node-fenced', 'node-fenced', 'node-fenced']);
});

test('no match has ended, and no server was handed out twice', async () => {
  for (const leave of players.values()) expect(await leave()).toBe('always answered');
  expect(new Set(handedOut).size).toBe(handedOut.length);
});
