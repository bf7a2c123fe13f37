// No command changes this cluster. The tests run in order.
import { expect, test } from 'vitest';
import { GameServer } from '../../src/resources/index.js';
import { masterOf } from '../support/local-cluster.js';
import { problemCodes } from '../support/operator.js';
import { keepPlaying, say } from '../support/player.js';
import { expectNoRoleForGames, expectRoleOnMasterOnly } from '../support/role-checks.js';
import { PATIENT, useScaledCluster } from './scaled-cluster.js';

const { cluster, ec2, minions, readyServers, status, said, scale, allocate, expectToSettleOn } =
  useScaledCluster('scaler');
const ANY = expect.stringMatching(/^i-/) as unknown;

test('the master has the role, and no game can get it', async () => {
  await Promise.all([expectRoleOnMasterOnly(cluster), expectNoRoleForGames(cluster)]);
});

test('a fleet of 40 gets 3 minions and 15 servers, and status says that the group is at its limit', async () => {
  await scale(40);
  await expectToSettleOn([ANY, ANY, ANY], 15);
  const report = await status();
  expect(report.groups).toMatchObject([{ scaling: { min: 1, max: 3, needed: 8, reason: 'it is at its limit' } }]);
  expect(problemCodes(report)).toContain('group-at-limit');
  expect(await said()).toContain('Launched 2 minions');
  expect(await cluster.shell(masterOf(cluster.report).id, 'curl -sf -m 20 127.0.0.1:8081/metrics')).toContain(
    'kube_up_scaler_minions{group="default",standing="serving"} 3',
  );
});

test.each([
  ['kube-up-controller', 8080, 'kube_up_controller_leading 1'],
  ['kube-up-scaler', 8081, 'kube_up_scaler_max_minions'],
])('a minion gets metrics through the Service of %s', async (name, port, series) => {
  const path = `/api/v1/namespaces/kube-up-system/endpoints/${name}-metrics`;
  const { subsets } = await cluster.api.request<{ subsets: [{ addresses: [{ ip: string }] }] }>({ path });
  expect(subsets).toMatchObject([{ ports: [{ name: 'metrics', port }] }]);
  const [minion] = await minions();
  expect(await cluster.shell(minion!, `curl -sf -m 20 ${subsets[0].addresses[0].ip}:${port}/metrics`)).toContain(
    series,
  );
});

test('scaled back, it ends on the minion with the match, whose player is always answered', async () => {
  // With no match, the scaler would keep the oldest.
  const oldest = cluster.report.nodes[1]!.id;
  const { metadata, status: place } = (await readyServers()).find(({ status }) => status.nodeName !== oldest)!;
  await cluster.api.patch(GameServer, metadata, { merge: { metadata: { labels: { chosen: 'yes' } } } });
  let match: GameServer | undefined;
  await expect.poll(async () => (match = await allocate({ chosen: 'yes' }, 'chosen')), PATIENT).toBeDefined();
  const leave = keepPlaying(match!);
  await scale(2);
  await expectToSettleOn([place.nodeName], 1);
  expect(await leave()).toBe('always answered');
  await expect.poll(async () => problemCodes(await status()), PATIENT).toEqual([]);
});

test('a terminated minion is replaced, and its Node, its route and its match are cleared away', async () => {
  const [dead] = await minions();
  await ec2().terminateInstances({ InstanceIds: [dead!] });
  await expectToSettleOn([expect.not.stringContaining(dead!)], 2);
  expect(await say((await allocate())!, 'hello')).toContain('hello');
});
