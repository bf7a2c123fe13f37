// The built `kube-up sdk SERVER`, the official SDK, a real API server and the real controller.
import { once } from 'node:events';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startRelay } from '../../scripts/soak/relay.js';
import { formatKubeconfig, ifPresent } from '../../src/kube/index.js';
import { applyManifests } from '../../src/operations/manifests/apply.js';
import { clusterInfoObject } from '../../src/reports/cluster-info.js';
import { ConfigMap } from '../../src/resources/core/index.js';
import { ANNOTATIONS, GameServer, GameServerAllocation } from '../../src/resources/index.js';
import { officialSdk, restClient, type Shown } from '../agent/support/clients.js';
import { AFTER_TOUR, tourWithOfficialSdk } from '../agent/support/every-call.js';
import { manifest } from '../agent/support/servers.js';
import { freePort } from '../support/api-server.js';
import { newUser } from '../support/cli.js';
import { useGameCluster } from '../support/game-cluster.js';
import { temporaryFile } from '../support/temporary.js';
import { manifestsOf, PORTS, progress } from './daily-cluster.js';

const cluster = useGameCluster({ scheduler: false });
const eventually = { timeout: 60_000 };
const DESK = { [ANNOTATIONS.devAddress]: '192.0.2.7' };
const ref = (name: string) => ({ namespace: 'default', name });
const read = (name: string) => ifPresent(cluster.admin.get(GameServer, ref(name)));

beforeAll(async () => {
  const place = { name: 'studio', region: 'eu-west-1', account: '123456789012', target: 'aws' } as const;
  await cluster.admin.create(ConfigMap, clusterInfoObject({ ...place, ...PORTS, portRanges: {} }));
});

function apply(name: string, annotations: object = DESK) {
  const ports = [{ name: 'default', portPolicy: 'Static', hostPort: 7654, containerPort: 7654 }];
  const server = { ...manifest(name, { ports }), metadata: { ...ref(name), labels: { name }, annotations } };
  return applyManifests(cluster.admin, manifestsOf(JSON.stringify(server)), { progress });
}

async function grant(role: string) {
  const user = await newUser();
  const words = `access grant ${role} --role ${role} -n default --kubeconfig ${cluster.server.kubeconfig}`;
  expect(await user.run(words)).toMatchObject({ exitCode: 0 });
  return `${user.home}/${role}.kubeconfig`;
}

const sdkWords = (name: string, kubeconfig = cluster.server.kubeconfig) =>
  `sdk ${name} --kubeconfig ${kubeconfig} --grpc-port 0 --http-port 0 --json`;

async function serve(name: string, kubeconfig?: string) {
  const running = (await newUser()).run(sdkWords(name, kubeconfig));
  onTestFinished(() => void running.kill('SIGKILL'));
  let said = '';
  running.stderr.on('data', (text: Buffer) => (said += text.toString()));
  const failed = running.then(({ stderr }) => [stderr]);
  const [line] = (await Promise.race([once(running.stdout, 'data'), failed])) as unknown[];
  expect(String(line)).toContain('grpcPort');
  const ports = JSON.parse(String(line)) as { grpcPort: number; httpPort: number };
  return { ...ports, running, rest: restClient(ports.httpPort), said: () => said };
}

/** A way to the API server that can be cut. */
async function relay() {
  const { connection } = cluster.server;
  const [from, to] = [await freePort(), Number(new URL(connection.server).port)];
  let running = await startRelay(to, from);
  onTestFinished(() => running.close());
  return {
    cut: () => running.close(),
    mend: async () => (running = await startRelay(to, from)),
    kubeconfig: await temporaryFile(formatKubeconfig('relay', { ...connection, server: `https://127.0.0.1:${from}` })),
  };
}

test("with a deploy grant, a game's calls reach its GameServer, an allocation reaches the game, and Shutdown ends both", async () => {
  const kubeconfig = await grant('deploy');
  await apply('desk');
  const { grpcPort, running, said } = await serve('desk', kubeconfig);
  const sdk = await officialSdk(grpcPort);
  const watched: Shown[] = [];
  await sdk(
    'watchGameServer',
    (server: Shown) => watched.push(server),
    () => undefined,
  );
  expect((await sdk<Shown>('getGameServer')).status).toMatchObject({
    address: '192.0.2.7',
    portsList: [{ port: 7654 }],
  });

  await tourWithOfficialSdk(sdk);
  await expect.poll(() => read('desk'), eventually).toMatchObject(AFTER_TOUR);
  expect(said()).toContain('"agones.dev/sdk-map":"dust"');

  await sdk('ready');
  const spec = { selectors: [{ matchLabels: { name: 'desk' } }], metadata: { labels: { mode: 'duel' } } };
  const allocate = async () =>
    (await cluster.admin.create(GameServerAllocation, { metadata: { namespace: 'default' }, spec })).status;
  await expect.poll(allocate, eventually).toMatchObject({ state: 'Allocated', address: '192.0.2.7' });
  await expect.poll(() => watched.at(-1)?.objectMeta.labelsMap, eventually).toContainEqual(['mode', 'duel']);
  expect(watched.at(-1)?.status.state).toBe('Allocated');

  await sdk('shutdown');
  await expect.poll(() => watched.at(-1)?.status.state, eventually).toBe('Shutdown');
  await sdk('close');
  expect(await running).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('has shut down') });
  expect(await read('desk')).toBeUndefined();
});

test('calls made while the API server is away are stored later, and Ctrl-C says where the server stands', async () => {
  await apply('patient');
  const { cut, mend, kubeconfig } = await relay();
  const { rest, running, said, httpPort } = await serve('patient', kubeconfig);
  const fromPage = { method: 'POST', headers: { origin: 'https://example.com' } };
  expect((await fetch(`http://127.0.0.1:${httpPort}/shutdown`, fromPage)).status).toBe(403);
  cut();
  await expect.poll(said, eventually).toContain('wait until the cluster answers');
  expect(await rest('POST', '/allocate')).toMatchObject({ status: 200 });
  expect(await rest('PATCH', '/v1beta1/counters/rooms', { countDiff: 2 })).toMatchObject({ body: { count: '3' } });
  expect((await read('patient'))?.status.state).toBe('Ready');
  await mend();
  const after = { status: { state: 'Allocated', counters: { rooms: { count: 3 } } } };
  await expect.poll(() => read('patient'), eventually).toMatchObject(after);
  await expect.poll(said, eventually).toContain('answers again');

  // More than are written at once.
  for (let n = 0; n < 20; n++) await rest('PUT', '/metadata/label', { key: 'round', value: String(n) });
  running.kill('SIGINT');
  expect(await running).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('stays Allocated.') });
  expect(await read('patient')).toMatchObject({ ...after, metadata: { labels: { 'agones.dev/sdk-round': '19' } } });
});

test('Ctrl-C fails if a change could not be stored', async () => {
  await apply('cut-off');
  const { cut, kubeconfig } = await relay();
  const { rest, running } = await serve('cut-off', kubeconfig);
  cut();
  await rest('POST', '/allocate');
  running.kill('SIGINT');
  expect(await running).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('may not have reached') });
});

test('it ends when its server is deleted, and leaves alone a new one of the same name', async () => {
  await apply('replaced');
  const { cut, mend, kubeconfig } = await relay();
  const { httpPort, running } = await serve('replaced', kubeconfig);
  cut();
  await fetch(`http://127.0.0.1:${httpPort}/allocate`, { method: 'POST', headers: { connection: 'close' } });
  await cluster.admin.delete(GameServer, ref('replaced'));
  await expect.poll(() => read('replaced'), eventually).toBeUndefined();
  await apply('replaced');
  await mend();
  expect(await running).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('default/replaced was deleted') });
  await expect.poll(() => read('replaced'), eventually).toMatchObject({ status: { state: 'Ready' } });
});

test('it refuses a server that is not on a desk, a role that only reads, and flags that contradict each other', async () => {
  const arena = await cluster.arena('podded');
  await arena.createServer('relabelled', { ports: [] });
  await expect.poll(() => arena.pod('relabelled'), eventually).toBeDefined();
  await cluster.admin.patch(GameServer, arena.ref('relabelled'), { merge: { metadata: { annotations: DESK } } });
  // With no node, it gets no port and so no pod.
  await cluster.admin.create(
    GameServer,
    manifest('waiting', {
      template: arena.game({ pod: { nodeSelector: { none: 'none' } } }).template,
    }) as unknown as GameServer,
  );
  await apply('watched');
  const user = await newUser();
  const refusals = [
    [`${sdkWords('relabelled')} -n podded`, 2, "has a pod, and its node's agent speaks for it"],
    [sdkWords('podded/relabelled'), 2, 'podded/relabelled has a pod'],
    [sdkWords('waiting'), 2, 'is not a development server'],
    [sdkWords('watche'), 2, 'There is no GameServer default/watche.'],
    [sdkWords('watched', await grant('view')), 1, 'cannot patch resource "gameservers"'],
    [`${sdkWords('watched')} -f game.yaml`, 2, 'both describe the game'],
    ['sdk -n podded', 2, '--namespace needs a server'],
  ] as const;
  for (const [words, exitCode, why] of refusals) {
    expect(await user.run(words)).toMatchObject({ exitCode, stdout: '', stderr: expect.stringContaining(why) });
  }
});
