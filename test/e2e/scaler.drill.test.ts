// The scaler's faults that take too long for CI, in real time. The tests run in order.
import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { snapshotOf } from '../support/cloud-snapshot.js';
import { clientsFor } from '../support/cloud.js';
import { keepPlaying, say } from '../support/player.js';
import { tellFront } from '../support/tell-front.js';
import { PATIENT, useScaledCluster } from './scaled-cluster.js';

const { cluster, minions, readyServers, scalerStatus, said, scale, allocate, expectToSettleOn } =
  useScaledCluster('scaler-drill');
const ANY = expect.stringMatching(/^i-/) as unknown;
const OUTAGE_MS = 10 * MINUTE;

const readyElsewhere = async (id: string) => (await readyServers()).filter(({ status }) => status.nodeName !== id);

test('a minion with a spot notice is replaced while its match goes on, and is terminated after it', async () => {
  const match = (await allocate())!;
  const [id, leave] = [match.status.nodeName!, keepPlaying(match)];
  await tellFront(cluster.report.endpoint, 'POST', 'interruptions', { instanceId: id, noticeMs: 10 * MINUTE });
  await expect.poll(() => readyElsewhere(id), PATIENT).toHaveLength(1);
  expect(await leave()).toBe('always answered');
  await say(match, 'EXIT');
  await expectToSettleOn([expect.not.stringContaining(id)], 2);
  expect(await said()).toContain(`Terminated ${id}: AWS was taking it back`);
});

test("a minion whose kubelet hangs is replaced, and is terminated only on its agent's word", async () => {
  const match = (await allocate())!;
  const [id, leave] = [match.status.nodeName!, keepPlaying(match)];
  await cluster.shell(id, 'systemctl kill --kill-whom=main --signal SIGSTOP kubelet');
  await expect.poll(() => readyElsewhere(id), PATIENT).toHaveLength(1);
  await expect.poll(said, PATIENT).toContain(`Draining ${id}: it is silent`);
  expect([await minions(), await leave()]).toEqual([expect.arrayContaining([id]), 'always answered']);
  await say(match, 'EXIT');
  await expectToSettleOn([expect.not.stringContaining(id)], 2);
});

test('with AWS failing for ten minutes no allocation is refused, and then the scaler catches up', async () => {
  await scale(5);
  await expectToSettleOn([ANY], 5);
  const leave = keepPlaying((await allocate())!);
  await tellFront(cluster.report.endpoint, 'POST', 'faults', { kind: 'server-error' });
  await scale(10);
  for (const end = Date.now() + OUTAGE_MS; Date.now() < end;) {
    await expect.poll(readyServers, { ...PATIENT, interval: 5000 }).toHaveLength(4);
    expect(await say((await allocate())!, 'EXIT')).toContain('EXIT');
  }
  expect((await scalerStatus()).problems.map(({ code }) => code)).toContain('scaler-failing');
  expect(await minions()).toHaveLength(1);
  await tellFront(cluster.report.endpoint, 'DELETE', 'faults');
  await expectToSettleOn([ANY, ANY], 9);
  expect(await leave()).toBe('always answered');
  await expect.poll(async () => (await scalerStatus()).problems, PATIENT).toEqual([]);
});

test('a down in the middle of a scale-up leaves nothing', async () => {
  const { endpoint, region } = cluster.report;
  await scale(15);
  await expect.poll(minions, { ...PATIENT, interval: 100 }).toHaveLength(3);
  // As on AWS: a local `down` would remove the whole cloud.
  const flags = ['--yes', '--force', '--endpoint', endpoint, '--region', region];
  await cluster.run(['down', ...flags], { env: { KUBE_UP_LOCAL: 'false' } });
  const { ec2, ssm, iam } = clientsFor(endpoint);
  const left = await snapshotOf(ec2, ssm, iam);
  expect(left).toMatchObject({ instances: [], volumes: [], addresses: [] });
  expect(JSON.stringify(left)).not.toContain(cluster.name);
});
