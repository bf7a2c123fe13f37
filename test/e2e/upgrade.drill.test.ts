// Three masters go up a minor. One fails half-way, and the command is killed once. The tests run in order.
import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/clock.js';
import { KubeClient } from '../../src/kube/index.js';
import type { StatusReport } from '../../src/provision/index.js';
import { type Report, useLocalCluster } from '../support/local-cluster.js';
import { mastersOf } from '../support/masters.js';
import { keepPlaying, say } from '../support/player.js';
import { insist, throughApi } from './matchmaker.js';
import { PATIENT } from './scaled-cluster.js';
import * as upgrading from './upgrading.js';
import { NEW, OLD } from './upgrading.js';

const cluster = useLocalCluster('upgrades', ['--example', '--backups', '--minions', '1', '--kubernetes', OLD]);
const SCHEDULER = `registry.k8s.io/kube-scheduler:${NEW}`;
// The local cloud has one etcd. Under a later tag, kubeadm upgrades it as it does on AWS.
const [ETCD, LATER_ETCD] = ['3.5.16-0', '3.5.17-0'];

const status = async () => JSON.parse((await cluster.start(['status', '--json'])).stdout) as StatusReport;
const retag = (id: string, from: string, to: string) =>
  cluster.shell(id, `ctr --namespace k8s.io images tag --force ${from} ${to}`);

let masters: string[];
let clients: KubeClient[];
let long: Awaited<ReturnType<typeof insist>>;
let leave: ReturnType<typeof keepPlaying>;

const apiVersions = () =>
  Promise.all(clients.map(async (one) => (await one.request<{ gitVersion: string }>({ path: '/version' })).gitVersion));

test('while a master has lost its etcd but not its API server, servers start and are allocated', async () => {
  // The first master is made alone, so its elections are not in its configuration.
  const all = mastersOf(await cluster.json<Report>(['up', '--yes', '--masters', '3']));
  masters = all.map(({ id }) => id);
  clients = all.map(
    ({ publicIp }) =>
      new KubeClient({ ...cluster.api.connection, server: `https://${publicIp}:6443`, servername: 'kubernetes' }),
  );
  // The minion has been talking to this one since it booted.
  await cluster.shell(masters[0]!, 'pkill --signal STOP --exact etcd');
  // The fleet has two servers, so the third must have started meanwhile.
  for (const id of ['first', 'second', 'third']) {
    await say(await insist(clients.slice(1).map(throughApi), id, 50 * SECOND), 'EXIT');
  }
  await cluster.shell(masters[0]!, 'pkill --signal CONT --exact etcd');
  await expect.poll(async () => (await status()).problems, { ...PATIENT, interval: 5 * SECOND }).toEqual([]);
});

test('a master whose new scheduler does not start goes back, and the cluster works on', async ({ annotate }) => {
  for (const id of masters) {
    await retag(id, `registry.k8s.io/etcd:${ETCD}`, `registry.k8s.io/etcd:${LATER_ETCD}`);
    await cluster.shell(id, `sed -i s/${ETCD}/${LATER_ETCD}/ /etc/kube-up/kubeadm.yaml`);
  }
  await retag(masters[1]!, SCHEDULER, 'kube-up.test/scheduler:kept');
  await retag(masters[1]!, `registry.k8s.io/kube-proxy:${NEW}`, SCHEDULER);
  long = await insist(clients.map(throughApi), 'long');
  leave = keepPlaying(long);
  const stopMatchmaking = upgrading.keepMatchmaking(clients.map(throughApi));

  const { exitCode, stderr } = await cluster.start(['upgrade', '--yes']);
  await annotate(upgrading.describeWaits(await stopMatchmaking()));
  await annotate(stderr);
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(new RegExp(`kube-scheduler is not running[^]*runs ${OLD} again[^]*replace ${masters[1]}`));
  expect(await apiVersions()).toEqual([NEW, OLD, OLD]);
  await expect.poll(() => upgrading.imageVersions(clients[0]!, masters[1]), PATIENT).toEqual([OLD]);
  await expect
    .poll(async () => (await status()).problems.map(({ code }) => code), { ...PATIENT, interval: 5 * SECOND })
    .toEqual(['upgrade-unfinished']);
});

test('a command that is killed while a master changes is finished by the next', async ({ annotate }) => {
  await retag(masters[1]!, 'kube-up.test/scheduler:kept', SCHEDULER);
  const stopMatchmaking = upgrading.keepMatchmaking(clients.map(throughApi));
  const killed = cluster.start(['upgrade', '--yes']);
  await expect
    .poll(() => cluster.shell(masters[1]!, 'cat /etc/kubernetes/manifests/kube-apiserver.yaml'), {
      ...PATIENT,
      interval: 3 * SECOND,
    })
    .toContain(NEW);
  killed.kill('SIGKILL');
  await killed;

  const next = cluster.json(['upgrade', '--yes']);
  const isRenewing = async () => (await status()).nodes.some(({ draining }) => draining);
  await Promise.race([next, expect.poll(isRenewing, { timeout: 900 * SECOND, interval: 10 * SECOND }).toBe(true)]);
  expect(await leave()).toBe('always answered');
  await say(long, 'EXIT');
  const report = await next;
  await annotate(upgrading.describeWaits(await stopMatchmaking()));

  expect([report.problems, mastersOf(report).map(({ id }) => id)]).toEqual([[], masters]);
  expect(await apiVersions()).toEqual([NEW, NEW, NEW]);
  expect(Object.values(await upgrading.kubeletVersions(clients[0]!))).toEqual(Array(4).fill(NEW));
  await upgrading.expectNoAutomaticApproval(clients[0]!);
  for (const { id, publicIp } of mastersOf(report)) {
    const manifests = await cluster.shell(id, 'cat /etc/kubernetes/manifests/*');
    expect(manifests).toContain(`etcd:${LATER_ETCD}`);
    expect(manifests).not.toContain('leader-elect=false');
    expect(await cluster.shell(id, 'openssl x509 -text -in /etc/kubernetes/pki/apiserver.crt')).toContain(publicIp);
  }
  await cluster.run(['backup']);
});
