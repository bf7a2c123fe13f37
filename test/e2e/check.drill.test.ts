// `check` on real machines, with one fault at a time. Each test but the last leaves the cluster whole.
import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { KUBEADM_DNS } from '../../src/install/dns-plan.js';
import { madeBy } from '../../src/operations/check/objects.js';
import type { CheckReport } from '../../src/reports/types.js';
import { ConfigMap, hasFinished, Pod } from '../../src/resources/core/index.js';
import { GameServer, isReady } from '../../src/resources/index.js';
import { clientsFor } from '../support/cloud.js';
import { masterOf, minionsOf, useLocalCluster } from '../support/local-cluster.js';
import { closeGamePorts, deleteRoute, removeResolvers } from './check-faults.js';

const cluster = useLocalCluster('check');
const ec2 = () => clientsFor(cluster.report.endpoint).ec2;
const minions = () => minionsOf(cluster.report).map(({ id }) => id);
const games = async () => (await cluster.api.list(GameServer, madeBy())).items;
const echoes = async () => (await cluster.api.list(Pod, madeBy())).items;

/** Each cause as its code and its nodes. */
async function causes(flags: string[] = []) {
  const { stdout, stderr, exitCode } = await cluster.start(['check', '--json', ...flags]);
  expect(stdout, stderr).not.toBe('');
  const { broken, ok } = JSON.parse(stdout) as CheckReport;
  expect([exitCode, ok]).toEqual(broken.length > 0 ? [1, false] : [0, true]);
  return broken.map(({ code, nodes }) => [code, ...nodes.toSorted()]);
}

const withAndWithoutAws = () => Promise.all([causes(), causes(['--kubeconfig', cluster.report.kubeconfig])]);
const repair = () => cluster.run(['up', '--yes']);

test('a sound cluster passes, with and without AWS, and nothing is left', async () => {
  expect(await withAndWithoutAws()).toEqual([[], []]);
  expect([...(await games()), ...(await echoes())]).toEqual([]);
});

test('a deleted route', async () => {
  const { id, podCidr } = minionsOf(cluster.report)[1]!;
  await deleteRoute(ec2(), podCidr);
  expect(await withAndWithoutAws()).toEqual([[['route-missing', id]], [['pods-unreachable', id]]]);
  await repair();
});

test('a closed game port', async () => {
  await closeGamePorts(ec2(), 'udp');
  expect(await withAndWithoutAws()).toEqual([[['rule-missing', ...minions()]], [['port-unreachable', ...minions()]]]);
  await repair();
});

test('no resolver, then a Corefile that forwards nothing', async () => {
  await removeResolvers(cluster.api);
  expect(await causes()).toEqual([['dns-unreachable', ...minions()]]);
  const { data } = await cluster.api.get(ConfigMap, KUBEADM_DNS);
  const withCorefile = (Corefile: string) =>
    cluster.api.patch(ConfigMap, KUBEADM_DNS, { merge: { data: { Corefile } } });
  await withCorefile(data!.Corefile!.replace(/^ *forward .*\n/m, ''));
  await repair();
  expect(await causes()).toEqual([['dns-outside-failing', ...minions()]]);
  await withCorefile(data!.Corefile!);
  await removeResolvers(cluster.api);
  await repair();
});

test('a killed check holds back no shrink and ends by itself, and a lone minion still shows its deleted route', async () => {
  const { podCidr } = masterOf(cluster.report);
  // This keeps the check busy until it is killed.
  await deleteRoute(ec2(), podCidr);
  const killed = cluster.start(['check']);
  await expect.poll(async () => (await games()).filter(isReady)).toHaveLength(2);
  killed.kill('SIGKILL');
  await killed;
  await repair();
  cluster.report = await cluster.json(['shrink', '--yes', '--deadline', '30s']);
  const [lone] = minionsOf(cluster.report);
  expect((await games()).filter(isReady).map(({ status }) => status.nodeName)).toContain(lone!.id);
  expect(await causes()).toEqual([]);

  await deleteRoute(ec2(), lone!.podCidr);
  expect(await causes()).toEqual([['route-missing', lone!.id]]);
  await expect.poll(games, { timeout: 4 * MINUTE }).toEqual([]);
  await expect.poll(async () => (await echoes()).every(hasFinished)).toBe(true);
  await causes();
  expect(await echoes()).toEqual([]);
});
