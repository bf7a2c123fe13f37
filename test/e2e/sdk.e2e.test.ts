// The tests share one minion and build on each other, in the order of a bad day.
import { execa } from 'execa';
import { createHash } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { MINUTE, pause, SECOND, systemClock } from '../../src/base/clock.js';
import { packagePath, readTemplate } from '../../src/base/package-files.js';
import { ifPresent } from '../../src/kube/index.js';
import { AGENT_ANNOTATIONS, AGENT_APP } from '../../src/resources/agent.js';
import { ConfigMap, Node, Pod } from '../../src/resources/core/index.js';
import { ANNOTATIONS, Fleet, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { AFTER_TOUR, tourWithOfficialSdk, tourWithRest } from '../agent/support/every-call.js';
import {
  createPuppetFleet,
  HEALTH,
  installPuppetGame,
  nodePod,
  puppetOf,
  readyServerOf,
  serversOf,
} from '../agent/support/puppets.js';
import { minionsOf, useLocalCluster } from '../support/local-cluster.js';
import { play } from '../support/player.js';
import { temporaryFolder } from '../support/temporary.js';

const cluster = useLocalCluster('sdk', ['--minions', '1']);
const PATIENTLY = { timeout: 3 * MINUTE, interval: 300 };
const namespace = 'default';
let grpcGame: Awaited<ReturnType<typeof puppetOf>>;
let restGame: typeof grpcGame;

const minionOf = () => minionsOf(cluster.report)[0]!;
const minion = () => minionOf().id;
const names = async (fleet: string) => (await serversOf(cluster.api, fleet)).map(({ metadata }) => metadata.name);

async function agents() {
  const labelSelector = `${AGENT_APP.label}=${AGENT_APP.value}`;
  return (await cluster.api.list(Pod, { namespace: SYSTEM_NAMESPACE, labelSelector })).items;
}

beforeAll(async () => {
  const { api } = cluster;
  await installPuppetGame(api);
  const health = { ...HEALTH, failureThreshold: 20 };
  await createPuppetFleet(api, 'grpc', 'grpc', { health });
  await createPuppetFleet(api, 'rest', 'rest', { health, sdkServer: { grpcPort: 9001, httpPort: 9002 } });
  await createPuppetFleet(api, 'rogue', 'grpc', { health });
  await createPuppetFleet(api, 'idle', 'grpc');
  [grpcGame, restGame] = await Promise.all([puppetOf(api, 'grpc'), puppetOf(api, 'rest')]);
});

beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => {
    const { stdout } = await cluster.start(['status']);
    const logs = await cluster.shell(minion(), 'tail -n 15 /var/log/pods/{default_*,kube-up-system_agent*}/*/*.log');
    console.log(stdout, logs);
  }, MINUTE),
);

test('a game on the official Node SDK goes through every call', async () => {
  expect(await grpcGame.seen()).toMatchObject({ first: grpcGame.at, port: String(grpcGame.at.port) });
  await tourWithOfficialSdk(grpcGame.sdk);
  await expect.poll(grpcGame.read).toMatchObject(AFTER_TOUR);
  await expect.poll(grpcGame.seen).toMatchObject({ watched: { grpc: { state: 'Allocated' } } });
});

test('a REST-only game does the same, on the ports that its GameServer names', async () => {
  expect(await restGame.seen()).toMatchObject({ first: restGame.at });
  await tourWithRest(restGame.rest);
  await expect.poll(restGame.read).toMatchObject(AFTER_TOUR);
  const allocated = { state: 'Allocated' };
  await expect.poll(restGame.seen).toMatchObject({ watched: { lines: allocated, webSocket: allocated } });
});

test('a game that floods, stalls and sends rubbish gets errors, and the one beside it gets none', async () => {
  const rogue = await puppetOf(cluster.api, 'rogue');
  await rogue.order('misbehave', 5 * SECOND);
  for (let count = 0; count <= 20; count++) {
    await grpcGame.sdk('beta.setCounterCount', 'rooms', count);
    expect(await grpcGame.sdk('beta.getCounterCount', 'rooms')).toBe(count);
    await pause(systemClock, 200);
  }
  await expect.poll(async () => (await rogue.seen()).refusals).toBeGreaterThan(0);
  await expect
    .poll(grpcGame.read)
    .toMatchObject({ status: { state: 'Allocated', counters: { rooms: { count: 20 } } } });
  for (const game of [grpcGame, rogue]) expect(await game.seen()).toMatchObject({ brokenStreams: 0 });
  expect(await agents()).toMatchObject([{ status: { containerStatuses: [{ restartCount: 0 }] } }]);
  await cluster.api.delete(Fleet, { name: 'rogue', namespace });
});

test('a game that stops its pings, crashes or shuts down is replaced, and its log outlasts its pod', async () => {
  const endings = [
    { order: ['stopPings'], outcome: 'failed', reason: 'MissedPings', exitCode: 0 },
    { order: ['exit', 3], outcome: 'failed', reason: 'GameExited', exitCode: 3 },
    { order: ['sdk', 'shutdown'], outcome: 'finished', reason: 'GameShutDown', exitCode: 0 },
  ];
  // More than the kubelet puts in a failed container's status, so that the lines must have come from its log.
  const lines = Array.from({ length: 60 }, (_, n) => `line ${n} `.padEnd(70, '.'));
  for (const { order, ...expected } of endings) {
    const game = await puppetOf(cluster.api, 'idle');
    await game.order('printLines', lines.length);
    // A game may be stopped before it can pass on the reply.
    void game.order(...order).catch(() => undefined);
    await expect.poll(() => names('idle'), PATIENTLY).not.toContain(game.name);
    expect(await ifPresent(cluster.api.get(Pod, { namespace, name: game.name }))).toBeUndefined();

    const listed = async () => (await cluster.json<{ ended: unknown[] }>(['list', 'servers', 'idle', '--ended'])).ended;
    const record = { name: game.name, node: minion(), lastState: 'Ready', ...expected };
    await expect.poll(listed).toContainEqual(expect.objectContaining(record));
    expect((await cluster.run(['logs', game.name])).split('\n')).toEqual(lines.slice(-50));
  }
  await readyServerOf(cluster.api, 'idle');
});

test('a pod that vanishes while it waits for the agent does not keep the players of the next game on its port', async () => {
  const { api } = cluster;
  const hostPort = 7999;
  const { containers, ...spec } = nodePod('puppet', ['--version']);
  const ports = [{ containerPort: 7654, hostPort, protocol: 'UDP' }];
  // It has no GameServer, so the agent keeps it waiting.
  const annotations = { [ANNOTATIONS.sdkPorts]: '9357,9358', [ANNOTATIONS.serverUid]: 'gone' };
  const metadata = { name: 'orphan', namespace, annotations };
  await api.create(Pod, { metadata, spec: { ...spec, containers: [{ ...containers[0], ports }] } } as Pod);
  const waiting = () => cluster.shell(minion(), 'grep -l POD_NAME=orphan /run/kube-up/agent/pods/* || true');
  await expect.poll(waiting, PATIENTLY).toContain('.json');
  await api.delete(Pod, metadata, { gracePeriodSeconds: 0 });

  await createPuppetFleet(api, 'heir', 'grpc', { ports: [{ portPolicy: 'Static', containerPort: 7654, hostPort }] });
  // It asks only once.
  expect(await (await puppetOf(api, 'heir')).seen()).toMatchObject({ first: { port: hostPort } });
  await api.delete(Fleet, { name: 'heir', namespace });
});

describe('the host ports of any pod', () => {
  const [PORT, LOOPBACK_PORT, UNMAPPED_PORT] = [7998, 7997, 7996];
  // It answers with its name. Asked for /self, it asks its own host port.
  const PROGRAM = `
    const { HOSTNAME, NODE } = process.env;
    const udp = dgram.createSocket('udp4', (_, from) => udp.send(HOSTNAME, from.port, from.address)).bind(7654);
    const self = async () => (await fetch('http://' + NODE + ':${PORT}')).text();
    http.createServer(async ({ url }, reply) => reply.end(url === '/self' ? await self() : HOSTNAME)).listen(80);`;

  function startPod(name: string) {
    const { containers, ...spec } = nodePod('puppet', ['-e', PROGRAM], [{ name: 'NODE', value: minionOf().privateIp }]);
    const ports = [
      { containerPort: 7654, hostPort: PORT, protocol: 'UDP' },
      { containerPort: 80, hostPort: PORT },
      { containerPort: 80, hostPort: LOOPBACK_PORT, hostIP: '127.0.0.1' },
      { containerPort: 80, hostPort: UNMAPPED_PORT, hostIP: '127.0.0.1\nno address' },
    ];
    const pod = { metadata: { name, namespace }, spec: { ...spec, containers: [{ ...containers[0], ports }] } };
    return cluster.api.create(Pod, pod as Pod);
  }

  test('pass to the next pod under a player who keeps sending from one port', async () => {
    const player = createSocket('udp4');
    let heard = '';
    player.on('message', (text) => (heard = String(text)));
    const sending = setInterval(() => player.send('hello', PORT, minionOf().publicIp), 100);
    onTestFinished(() => void (clearInterval(sending), player.close()));

    await startPod('first');
    await expect.poll(() => heard, PATIENTLY).toBe('first');
    await cluster.api.delete(Pod, { name: 'first', namespace });
    await startPod('second');
    await expect.poll(() => heard, PATIENTLY).toBe('second');
  });

  test('answer the node and the pod itself, keep to a hostIP, and leave no rule behind', async () => {
    const own = minionOf().privateIp;
    const answering = [`${own}:${PORT}`, `127.0.0.1:${PORT}`, `${own}:${PORT}/self`, `127.0.0.1:${LOOPBACK_PORT}`];
    const closed = [`${own}:${LOOPBACK_PORT}`, `127.0.0.1:${UNMAPPED_PORT}`];
    const asks = [...answering, ...closed].map((url) => `curl -s --max-time 20 ${url} || printf closed; echo`);
    expect((await cluster.shell(minion(), asks.join('\n'))).split('\n')).toEqual([
      ...answering.map(() => 'second'),
      ...closed.map(() => 'closed'),
    ]);

    const { status } = await cluster.api.get(Pod, { name: 'second', namespace });
    await cluster.api.delete(Pod, { name: 'second', namespace });
    const left = new RegExp(`\\b(${PORT}|${LOOPBACK_PORT}|${status!.podIP})\\b`);
    await expect.poll(() => cluster.shell(minion(), 'iptables -t nat -S'), PATIENTLY).not.toMatch(left);
  });
});

test('the archive example runs a build from its URL, and never one with another checksum', async () => {
  const folder = await temporaryFolder();
  await writeFile(join(folder, 'start'), '#!/bin/sh\nexec node game.mjs\n', { mode: 0o755 });
  await cp(packagePath('templates/example/game.mjs'), join(folder, 'game.mjs'));
  const { stdout: archive } = await execa('tar', ['-cz', '.'], {
    cwd: folder,
    encoding: 'buffer',
    stripFinalNewline: false,
  });
  const metadata = { name: 'downloads', namespace };
  await cluster.api.create(ConfigMap, { metadata, binaryData: { archive: Buffer.from(archive).toString('base64') } });
  const serve = "http.createServer((_, reply) => reply.end(fs.readFileSync('/files/archive'))).listen(8000)";
  const spec = nodePod('downloads', ['-e', serve]);
  Object.assign(spec.containers[0]!, { readinessProbe: { tcpSocket: { port: 8000 }, periodSeconds: 1 } });
  await cluster.api.create(Pod, { metadata, spec });
  const host = async () => (await cluster.api.get(Pod, metadata)).status;
  await expect.poll(host, PATIENTLY).toMatchObject({ containerStatuses: [{ ready: true }] });

  const example = readTemplate('example/archive-fleet.yaml')
    .replace('https://example.com', `http://${(await host())!.podIP}:8000`)
    .replace('replicas: 2', 'replicas: 1');
  const checksum = createHash('sha256').update(archive).digest('hex');
  const input = [example.replace('from-archive', 'tampered'), example.replace('0'.repeat(64), checksum)].join('---\n');
  await cluster.run(['apply', '-f', '-'], { input });

  const { metadata: server, status } = await readyServerOf(cluster.api, 'from-archive');
  expect(await play(status.address!, status.ports![0]!.port, 'hello', 30_000)).toBe(`${server.name}: hello`);
  const tampered = { name: 'tampered', namespace };
  const tamperedStatus = async () => JSON.stringify((await cluster.api.get(Fleet, tampered)).status);
  await expect.poll(tamperedStatus, PATIENTLY).toContain(`its SHA-256 is ${checksum}`);
  for (const name of ['tampered', 'from-archive']) await cluster.api.delete(Fleet, { name, namespace });
});

test('the agent is upgraded under two matches, whose streams stay open, and the old one goes after them', async () => {
  const idle = await readyServerOf(cluster.api, 'idle');
  const [old] = await agents();

  const release = await temporaryFolder();
  for (const part of ['package.json', 'dist', 'templates']) {
    await cp(packagePath(part), join(release, part), { recursive: true });
  }
  const bundle = join(release, 'dist/bundles/agent.mjs.gz');
  await writeFile(bundle, gzipSync(`${gunzipSync(await readFile(bundle)).toString()}\n// The next release.`));
  await execa(process.execPath, [join(release, 'dist/cli.js'), 'up', '--yes'], { env: cluster.env, cwd: cluster.home });

  await readyServerOf(cluster.api, 'idle', idle.metadata.name);
  await expect.poll(() => names('idle'), PATIENTLY).not.toContain(idle.metadata.name);
  expect(await agents()).toHaveLength(2);
  for (const game of [grpcGame, restGame]) {
    expect([await game.state(), (await game.seen()).brokenStreams]).toEqual(['Allocated', 0]);
  }

  // A game may be stopped before it can pass on the reply.
  await Promise.allSettled([grpcGame.sdk('shutdown'), restGame.rest('POST', '/shutdown', {})]);
  await expect.poll(agents, PATIENTLY).toHaveLength(1);
  expect((await agents())[0]!.metadata.name).not.toBe(old!.metadata.name);
  const resized = { status: { containerStatuses: [{ resources: { requests: { cpu: '50m' } } }] } };
  await expect.poll(agents, PATIENTLY).toMatchObject([resized]);
});

test("after kill -9 of the agent a match's players are answered, a new call succeeds, and it stays healthy", async () => {
  await createPuppetFleet(cluster.api, 'crash', 'grpc');
  const match = await puppetOf(cluster.api, 'crash');
  await match.sdk('allocate');
  await expect.poll(match.state).toBe('Allocated');

  const container = (await agents())[0]!.status!.containerStatuses![0]!.containerID!.replace('containerd://', '');
  await cluster.shell(minion(), `ctr --namespace k8s.io tasks kill --signal SIGKILL ${container}`);
  await expect.poll(async () => (await match.seen()).brokenStreams).toBeGreaterThan(0);
  await expect.poll(() => match.sdk('setLabel', 'after', 'crash'), PATIENTLY).toEqual({});
  await expect.poll(match.read).toMatchObject({ metadata: { labels: { 'agones.dev/sdk-after': 'crash' } } });

  // The official SDK never reopens its health stream. This is longer than a game may otherwise be silent.
  await pause(
    systemClock,
    (HEALTH.initialDelaySeconds + HEALTH.periodSeconds * (HEALTH.failureThreshold + 1)) * SECOND,
  );
  expect(await match.state()).toBe('Allocated');
});

test('a spot notice cordons the node and tells its games', async () => {
  const match = await puppetOf(cluster.api, 'rest');
  await match.rest('POST', '/allocate', {});
  await expect.poll(match.state).toBe('Allocated');
  const body = JSON.stringify({ instanceId: minion(), noticeMs: 10 * MINUTE });
  expect((await fetch(`${cluster.report.endpoint}/_kube-up/interruptions`, { method: 'POST', body })).ok).toBe(true);

  const annotations = { [AGENT_ANNOTATIONS.spotInterruption]: expect.stringMatching(/^\d{4}-/) };
  const node = () => cluster.api.get(Node, { name: minion() });
  await expect.poll(node).toMatchObject({ metadata: { annotations }, spec: { unschedulable: true } });
  const shown = async () => (await match.rest('GET', '/gameserver')).body as unknown;
  await expect.poll(shown).toMatchObject({ object_meta: { annotations }, status: { state: 'Allocated' } });
});
