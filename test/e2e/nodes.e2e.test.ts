// Matches on real machines, while machines are drained, stopped and lost. Each test costs the cluster a minion at most.
import { StartInstancesCommand, StopInstancesCommand, TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { execa } from 'execa';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { EXAMPLE } from '../../src/install/index.js';
import { ifPresent } from '../../src/kube/index.js';
import { GameServerAllocation } from '../../src/resources/allocation.js';
import { isNodeReady, Node } from '../../src/resources/core/index.js';
import { Fleet, GameServer, isReady, LABELS } from '../../src/resources/index.js';
import { masterOf, minionsOf, useLocalCluster } from '../support/local-cluster.js';
import { play } from '../support/player.js';

const cluster = useLocalCluster('nodes', ['--minions', '4', '--example']);
const REPLICAS = 4;
// Less than the five minutes after which Kubernetes would act by itself.
const PATIENT = { timeout: 4 * MINUTE, interval: 500 };

const servers = async () => (await cluster.api.list(GameServer)).items;
const serversOn = async (node: string) => (await servers()).filter(({ status }) => status.nodeName === node);
const readyNodes = async () => (await servers()).filter(isReady).map(({ status }) => status.nodeName!);
const say = ({ status }: GameServer, text: string) => play(status.address!, status.ports![0]!.port, text, 10_000);
const stateOf = async ({ metadata }: GameServer) => (await cluster.api.get(GameServer, metadata)).status.state;
const kubectl = (...args: string[]) => execa('kubectl', ['--kubeconfig', cluster.report.kubeconfig, ...args]);

async function allocate(matchLabels: Record<string, string> = {}, dryRun = false) {
  const request = { metadata: { namespace: EXAMPLE.namespace }, spec: { selectors: [{ matchLabels }] } };
  return (await cluster.api.create(GameServerAllocation, request, { dryRun })).status!;
}

/** Allocates a server, and has a player talk to it without a pause. */
async function startMatch() {
  await expect.poll(readyNodes, PATIENT).toHaveLength(REPLICAS);
  const server = await cluster.api.get(GameServer, { ...EXAMPLE, name: (await allocate()).gameServerName });
  await expect.poll(() => say(server, 'hello'), PATIENT).toBeDefined();
  const player = { stays: true, answered: 0, unanswered: 0 };
  const playing = (async () => {
    for (let turn = 0; player.stays && turn < 3000; turn++) {
      player[(await say(server, `${turn}`)) === `${server.metadata.name}: ${turn}` ? 'answered' : 'unanswered']++;
      await sleep(200);
    }
  })();
  async function end() {
    player.stays = false;
    await playing;
    expect([await stateOf(server), player.answered > 0, player.unanswered]).toEqual(['Allocated', true, 0]);
    await say(server, 'EXIT');
  }
  return { server, node: server.status.nodeName!, end };
}

async function expectReadyOffNode(node: string, count: number) {
  const split = async () => (await readyNodes()).map((name) => name === node);
  await expect.poll(split, PATIENT).toEqual(Array<boolean>(count).fill(false));
}

beforeAll(async () => {
  // One rollout that spreads the servers, so that each test finds some on more than one minion.
  const labelSelector = { matchLabels: { [LABELS.role]: 'gameserver' } };
  const spread = {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'DoNotSchedule',
    nodeTaintsPolicy: 'Honor',
    labelSelector,
  };
  const template = { spec: { template: { spec: { topologySpreadConstraints: [spread] } } } };
  await cluster.api.patch(Fleet, EXAMPLE, {
    merge: { spec: { replicas: REPLICAS, scheduling: 'Distributed', template } },
  });
  await kubectl('wait', '--for=condition=Ready', 'fleet/example', '--timeout=4m');
});

test('kubectl drain ends when the last match does', async () => {
  const match = await startMatch();
  const drain = kubectl('drain', match.node, '--ignore-daemonsets', '--timeout=5m');
  let refusals = '';
  drain.stderr.on('data', (text) => (refusals += text));
  await expectReadyOffNode(match.node, REPLICAS - 1);
  await expect.poll(() => refusals, PATIENT).toMatch(new RegExp(`${match.server.metadata.name}.*disruption budget`));
  await match.end();
  expect((await drain).stdout).toContain(`node/${match.node} drained`);
  await kubectl('uncordon', match.node);
});

test('a player is answered all through a shrink, and the node goes once the match ends', async () => {
  const match = await startMatch();
  const shrink = cluster.start(['shrink', '--node', match.node, '--yes']);
  let progress = '';
  shrink.stderr.on('data', (text) => (progress += text));
  await expect.poll(() => progress, PATIENT).toContain(`1 match (${match.server.metadata.name})`);
  await expectReadyOffNode(match.node, REPLICAS - 1);
  await match.end();
  expect((await shrink).exitCode, progress).toBe(0);
  expect(await ifPresent(cluster.api.get(Node, { name: match.node }))).toBeUndefined();
  await expectReadyOffNode(match.node, REPLICAS);
});

test('matches carry on with the master stopped for a minute, and a minion lost meanwhile has its servers replaced', async () => {
  const match = await startMatch();
  const victim = (await readyNodes()).find((node) => node !== match.node)!;
  const master = { InstanceIds: [masterOf(cluster.report).id] };
  await cluster.ec2.send(new StopInstancesCommand(master));
  await expect
    .poll(() => cluster.api.text({ path: '/readyz', timeoutMs: 1000 }).catch(() => 'away'), PATIENT)
    .toBe('away');
  await cluster.ec2.send(new TerminateInstancesCommand({ InstanceIds: [victim] }));
  await sleep(MINUTE);
  await expect.poll(() => cluster.ec2.send(new StartInstancesCommand(master)), PATIENT).toBeDefined();

  await expectReadyOffNode(victim, REPLICAS - 1);
  await match.end();
  await expectReadyOffNode(victim, REPLICAS);
});

test("a minion terminated behind the CLI's back offers no server once it is NotReady, and its servers are replaced", async () => {
  const [victim = ''] = await readyNodes();
  expect(minionsOf(cluster.report).map(({ id }) => id)).toContain(victim);
  const merge = { metadata: { labels: { doomed: 'yes' } } };
  for (const { metadata } of await serversOn(victim)) await cluster.api.patch(GameServer, metadata, { merge });
  await cluster.ec2.send(new TerminateInstancesCommand({ InstanceIds: [victim] }));
  await expect.poll(async () => isNodeReady(await cluster.api.get(Node, { name: victim })), PATIENT).toBe(false);
  // The controller hears of it a moment after we can.
  await expect.poll(async () => (await allocate(merge.metadata.labels, true)).state).toBe('UnAllocated');
  expect((await allocate(merge.metadata.labels)).state).toBe('UnAllocated');
  await expectReadyOffNode(victim, REPLICAS);
});
