// The built command and real Chromium, against a real API server and the real controller. The tests run in order.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, get, type IncomingMessage } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { startRelay } from '../../scripts/soak/relay.js';
import { formatKubeconfig, isNotFound, pathOf } from '../../src/kube/index.js';
import { startDrain } from '../../src/machines/drain.js';
import { CLUSTER_INFO, clusterInfoObject } from '../../src/reports/cluster-info.js';
import { SCALER, scalerStatusData } from '../../src/reports/scaler.js';
import { ConfigMap, Deployment, Event, Node } from '../../src/resources/core/index.js';
import { CONTROLLER_NAME, EndedServer, GameServer, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { REFUSED } from '../../src/ui/protocol.js';
import { freePort, HOST_ADDRESS } from '../support/api-server.js';
import type { Arena } from '../support/arena.js';
import { newUser } from '../support/cli.js';
import { useGameCluster } from '../support/game-cluster.js';
import { running } from '../support/stand-ins.js';
import { temporaryFolder } from '../support/temporary.js';
import { launchChromium, type RunningUi, startUi } from './browser.js';
import { type Kubelet, startKubelet } from './kubelet.js';

const cluster = useGameCluster();
const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>';
const GAME = { pod: { containers: [{ name: 'game', image: 'game', resources: { requests: { cpu: '500m' } } }] } };
const PORTS = { portRange: '7000-8000', portRanges: {}, reservedPorts: [] };

let browser: Browser;
let page: Page;
let ui: RunningUi;
let kubelet: Kubelet;
let arena: Arena;
let home: string;
/** Script errors, what the content security policy refused, reloads, and requests to anywhere else. */
const faults: string[] = [];

const textOf =
  (selector: string, on = page) =>
  async () =>
    (await on.locator(selector).allTextContents()).join('\n');
const section = (title: string, on = page) => textOf(`section[aria-label="${title}"]`, on);
const cells =
  (phase: string, on = page) =>
  () =>
    on.locator(`.cells .${phase}`).count();
const focused = () => page.evaluate<string>('document.activeElement.ariaLabel ?? document.activeElement.textContent');
const banner = (on = page) => textOf('.top [role=alert]', on);

async function newPage(url: string) {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  const opened = await context.newPage();
  await opened.goto(url);
  return opened;
}

async function anotherUi(kubeconfig: string) {
  const started = await startUi(kubeconfig, await temporaryFolder());
  onTestFinished(async () => void (await started.stop()));
  return started;
}

async function addNode() {
  const name = await arena.addNode();
  const { addresses = [] } = (await cluster.admin.get(Node, { name })).status!;
  const status = { addresses: [...addresses, kubelet.address], daemonEndpoints: kubelet.daemonEndpoints };
  await cluster.admin.patch(Node, { name }, { merge: { status } }, { subresource: 'status' });
}

/** Nothing here runs a Deployment. */
function addDeadProgram(name: string) {
  const labels = { app: name };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: GAME.pod } };
  return cluster.admin.create(Deployment, { metadata: { namespace: SYSTEM_NAMESPACE, name }, spec });
}

beforeAll(async () => {
  const { server, admin } = cluster;
  home = server.programs.folder;
  const place = { name: 'studio', region: 'eu-west-1', account: '1', target: 'aws' } as const;
  await admin.apply(ConfigMap, clusterInfoObject({ ...place, ...PORTS }));
  [browser, ui, kubelet] = await Promise.all([
    launchChromium(),
    startUi(server.kubeconfig, home),
    startKubelet(server),
  ]);
  arena = await cluster.arena('eu', 0);
  page = await (await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'] })).newPage();
  page.setDefaultTimeout(60_000);
  page.on('pageerror', ({ stack }) => faults.push(`${stack}`));
  page.on('console', (message) => message.text().match(/Security Policy|Trusted/) && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(ui.origin) || faults.push(request.url()));
  await page.goto(ui.url);
  page.on('load', () => faults.push('It was loaded again.'));
});

afterEach(() => expect(faults.splice(0)).toEqual([]));

afterAll(async () => {
  kubelet?.close();
  await Promise.all([browser?.close(), ui?.stop()]);
});

describe('with no reload', () => {
  test('an empty cluster says what to do, and why its cost is unknown', async () => {
    await expect
      .poll(section('No games yet'))
      .toMatch(/apply -f FILE --kubeconfig.*up --example --name studio --region eu-west-1/);
    expect(await section('Cost')()).toMatch(/Unknown.*no AWS credentials/);
    await expect.poll(() => page.title()).toBe('studio · kube-up');
  });

  test('a scale-up shows as cells, and takes ports and CPU from the node', async () => {
    await addNode();
    await arena.applyFleet(1, GAME);
    await expect.poll(cells('ready')).toBe(1);
    await arena.scale(4);
    await expect.poll(cells('ready')).toBe(4);
    await expect.poll(textOf('[data-card="eu-0"] .meters')).toBe('997 ports free62 CPU free256 GiB free');
    await expect.poll(section('Fleets')).toMatch(/eu\/fleet.*0 in a match.*4 Ready.*of 4/);
  });

  test('an allocation shows, and so does a refused one, with its remedy', async () => {
    const { gameServerName } = await arena.request({ selectors: [{}] });
    await page.getByRole('button', { name: `eu/${gameServerName}: Allocated` }).waitFor();
    await expect.poll(textOf('.of-matches b')).toBe('1');
    await expect.poll(() => page.locator('.of-matches .chart').getAttribute('aria-label')).toMatch(/0 to 1$/);
    await arena.request({ selectors: [{ matchLabels: { map: 'none' } }] });
    await expect.poll(textOf('.of-refused b')).toBe('1');
    await expect.poll(section('Problems')).toMatch(/1 allocation.* refused.*selectors/);
  });

  test('a drain shows in words', async () => {
    await addNode();
    await startDrain(cluster.admin, 'eu-0', 'shrink', Date.now());
    await expect.poll(textOf('[data-card="eu-0"] .tag')).toBe('Draining');
    await expect.poll(section('Problems')).toContain('eu-0 is draining');
    await expect.poll(() => page.locator('[data-card="eu-1"] .ready').count()).toBe(3);
  });

  test('an open server follows its log, and after a crash stays findable with its cause and last lines', async () => {
    const { name } = arena.servers('Ready')[0]!.metadata;
    kubelet.print(name, 'loading the map');
    await page.getByRole('button', { name: `eu/${name}: Ready` }).click();
    await expect.poll(section('Log')).toContain('loading the map');
    kubelet.print(name, 'segmentation fault');
    await expect.poll(section('Log')).toContain('loading the map\nsegmentation fault');
    kubelet.print(name, '='.repeat(1500), '');
    await expect.poll(section('Log')).toContain(`\n${'='.repeat(1000)}…`);
    kubelet.print(name, '');
    expect(await section('Commands')()).toContain(`logs eu/${name} --follow --kubeconfig`);

    const pod = arena.pod(name)!;
    const terminated = { exitCode: 139, reason: 'Error', message: 'segmentation fault' };
    await cluster.standIns.report(pod, running(pod, { game: { terminated } }));
    await expect.poll(textOf('dialog')).toMatch(/Ended: failed.*Exit code139/);
    await page.getByRole('button', { name: 'Close' }).click();
    await expect.poll(() => kubelet.followed()).toEqual([]);
    await expect.poll(section('Ended servers')).toMatch(new RegExp(`eu/${name}.*code 139`));
    await page.getByRole('link', { name: `eu/${name}` }).click();
    await expect.poll(section('Log')).toMatch(/Its last lines.*segmentation fault/s);
    await page.keyboard.press('Escape');
    await expect.poll(cells('ready')).toBe(3);
  });

  test("markup and terminal codes stay text in a log, an event, a message, a counter's name and the scaler's words", async () => {
    const hostile = `\x1b[2J\u202e${MARKUP} \`run me\``;
    const shown = `\\u001b[2J\\u202e${MARKUP} \`run me\``;
    const { metadata } = arena.servers('Allocated')[0]!;
    const { name, namespace } = metadata;
    kubelet.print(name, hostile);
    const counters = { [hostile]: { count: 1, capacity: 2 } };
    await cluster.admin.patch(GameServer, metadata, { merge: { status: { counters, message: hostile } } });
    const involvedObject = { kind: 'GameServer', name, namespace };
    await cluster.admin.create(Event, { metadata: arena.ref('odd'), involvedObject, message: hostile });
    const decisions = [{ at: new Date().toISOString(), group: null, action: 'launch', reason: '', message: hostile }];
    const data = scalerStatusData({ groups: [], problems: [], decisions });
    await cluster.admin.create(ConfigMap, { metadata: SCALER, data });
    await addDeadProgram(SCALER.name);

    await page.getByRole('button', { name: `eu/${name}: Allocated` }).click();
    for (const text of [section('Log'), section('Events'), textOf('dt'), textOf('.verdict'), section('Scaler')]) {
      await expect.poll(text).toContain(shown);
    }
    await page.goto(`${ui.origin}/#${new URLSearchParams({ cluster: MARKUP, q: MARKUP, node: MARKUP }).toString()}`);
    await expect.poll(textOf('dialog')).toMatch(/onerror.*Not found/);
    expect(await textOf('main [role=alert]')()).toContain(`made on the cluster ${MARKUP}, but this page shows studio`);
    expect(await page.locator('img[src=x], b:text-is("bold")').count()).toBe(0);
    await page.goto(`${ui.origin}/#`);
  });

  test('a dead scaler is a problem, and a dead controller leaves the refusals unknown', async () => {
    await expect.poll(section('Problems')).toContain('The scaler is not running');
    const { metadata } = await addDeadProgram(CONTROLLER_NAME);
    await expect.poll(textOf('.of-refused b')).toBe('Unknown');
    await cluster.admin.delete(Deployment, metadata);
    await cluster.admin.delete(Deployment, SCALER);
  });

  test('the keyboard reaches every cell, which are one stop for Tab, and gets the focus back', async () => {
    const press = async (key: string) => (await page.keyboard.press(key), focused());
    await expect.poll(cells('mark')).toBe(4);
    await page.getByRole('button', { name: 'stopping' }).focus();
    expect(await press('Tab')).toBe('eu-0');
    const cell = await press('ArrowRight');
    expect(cell).toMatch(/^eu\/fleet-.*: Allocated$/);
    await expect.poll(textOf('.tip')).toBe(cell);
    await press('Enter');
    await expect.poll(textOf('dialog h1')).toBe(cell.split(':')[0]);
    await press('Escape');
    await expect.poll(focused).toBe(cell);
    expect(await press('ArrowDown')).toBe('eu-1');
    expect(await press('ArrowRight')).toMatch(/Ready$/);
    expect(await press('Tab')).toBe('eu/fleet');
    expect(await press('/')).toBe('Search');
    await page.keyboard.type('is:allocated node:eu-0');
    await expect.poll(cells('mark')).toBe(1);
    expect(await section('Servers found')()).toContain(cell.split(':')[0]);
  });

  test("a copied link has the view and no secret, and opens in a teammate's browser once that is let in", async () => {
    await page.getByRole('button', { name: 'eu-0', exact: true }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Copy link' }).click();
    const link = await page.evaluate<string>('navigator.clipboard.readText()');
    expect(link).toBe(`${ui.origin}/#cluster=studio&q=is%3Aallocated+node%3Aeu-0&node=eu-0`);
    await page.goto(`${ui.origin}/#`);

    const theirs = await newPage(link);
    await expect.poll(textOf('body', theirs)).toContain('yet to be let in');
    await (await theirs.context().newPage()).goto(ui.url);
    await expect.poll(textOf('dialog', theirs)).toMatch(/eu-0.*Draining.*shrink --node eu-0/s);
    expect(await theirs.getByLabel('Search').inputValue()).toBe('is:allocated node:eu-0');
    expect(await theirs.context().cookies()).toEqual([]);

    await theirs.goto(`${ui.url}&q=pasted`);
    await expect.poll(() => theirs.url()).toBe(`${ui.origin}/#cluster=studio&q=pasted`);
  });
});

test('a view grant for one namespace sees only that, and its command ends when it is revoked', async () => {
  const user = await newUser({ KUBE_UP_KUBECONFIG: cluster.server.kubeconfig });
  await (await cluster.arena('other', 0)).createServer('unseen');
  await expect.poll(textOf('.unplaced')).toContain('On no node');
  expect(await user.run('access grant support --role view --namespace eu')).toMatchObject({ exitCode: 0 });
  const limited = await anotherUi(join(user.home, 'support.kubeconfig'));
  const { name } = arena.servers('Allocated')[0]!.metadata;
  const theirs = await newPage(`${limited.url}&server=eu/${name}`);
  await expect.poll(section('Log', theirs)).toContain(MARKUP);
  await expect.poll(textOf('.note', theirs)).toMatch(/^Only the namespace eu can be read[^\n]*$/);
  await expect.poll(banner(theirs)).toBe('');
  expect(await cells('mark', theirs)()).toBe(4);
  expect(await theirs.locator('.meters').count()).toBe(0);

  expect(await user.run('access revoke support --yes')).toMatchObject({ exitCode: 0 });
  expect(await limited.ended).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('revoked') });
  await expect.poll(banner(theirs)).toContain('This data is stale');
});

describe('the server', () => {
  async function ask(path: string, headers = {}, method = 'GET') {
    const [reply] = (await once(get(ui.origin + path, { headers, method }), 'response')) as [IncomingMessage];
    return reply.resume();
  }

  /** The types of the messages that a client gets, and how its socket ended. */
  async function tryAs(first: unknown, headers: Record<string, string> = {}) {
    const socket = new WebSocket(`ws://127.0.0.1:${ui.port}/live`, { headers: { origin: ui.origin, ...headers } });
    const heard: unknown[] = [];
    socket.on('error', () => undefined);
    socket.on('open', () =>
      [first, { type: 'open', subject: null }].forEach((one) => socket.send(JSON.stringify(one))),
    );
    socket.on('message', (data: Buffer) => heard.push(JSON.parse(data.toString()).type) === 3 && socket.terminate());
    const code = await new Promise((resolve) => socket.on('close', resolve));
    return [...heard.slice(0, 3), ...(code === REFUSED ? ['refused'] : [])];
  }

  test('tells nothing without the secret, to another page, or under another name', async () => {
    const right = { type: 'secrets', secrets: [ui.secret] };
    expect(await tryAs(right)).toEqual(['challenge', 'welcome', 'update']);
    for (const wrong of [
      { ...right, secrets: [] },
      { ...right, secrets: [''] },
      { ...right, secrets: ['0'.repeat(64)] },
      null,
    ]) {
      expect(await tryAs(wrong)).toEqual(['challenge', 'refused']);
    }
    const rebound = `rebound.example:${ui.port}`;
    expect(await tryAs(right, { origin: 'http://127.0.0.1:1' })).toEqual([]);
    expect(await tryAs(right, { origin: `http://${rebound}`, host: rebound })).toEqual([]);
    expect((await ask('/', { host: rebound })).statusCode).toBe(403);
    expect((await ask('/', {}, 'POST')).statusCode).toBe(405);
    expect((await ask('/..%2fcli.js')).statusCode).toBe(404);
  });

  test('listens on loopback only', async () => {
    await expect(once(connect(ui.port, HOST_ADDRESS), 'connect')).rejects.toThrow('ECONNREFUSED');
  });

  test('cannot be fetched, framed or dialled by another page of the browser that was let in', async () => {
    const site = createServer((_, reply) =>
      reply.setHeader('content-type', 'text/html').end(`<iframe src="${ui.origin}">`),
    );
    await once(site.listen(0, '127.0.0.1'), 'listening');
    const other = await page.context().newPage();
    onTestFinished(() => (site.close(), other.close()));
    await other.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}`);
    expect(other.frames()[1]!.url()).toMatch(/^chrome-error:/);
    const outcomes = await other.evaluate(`Promise.all([
      fetch('${ui.origin}').then(() => 'read', () => 'refused'),
      new Promise((end) => Object.assign(new WebSocket('ws://127.0.0.1:${ui.port}/live'), {
        onopen: () => end('open'), onerror: () => end('refused') })),
      localStorage.length,
    ])`);
    expect(outcomes).toEqual(['refused', 'refused', 0]);
  });

  test('names the remedy for a port that is taken', async () => {
    const taken = await (await newUser()).run(`ui --kubeconfig ${cluster.server.kubeconfig} --port ${ui.port}`);
    expect(taken).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/another program has it.*--port/s) });
  });
});

describe('stale data', () => {
  test('is said while the command is away, and the page goes on with the next run, whose secret no other listener gets', async () => {
    const { secret, port } = ui;
    expect(await ui.stop()).toMatchObject({ exitCode: 0, stderr: '' });
    await expect.poll(banner()).toMatch(/stale.*has stopped/);
    await arena.scale(3);

    // Another program has the port meanwhile, and keeps the page's socket once the command is back.
    const other = new WebSocketServer({ host: '127.0.0.1', port });
    const [held] = (await once(other, 'connection')) as [WebSocket];
    other.close();
    const sendEmptyUpdate = () => held.send(JSON.stringify({ type: 'update', tables: {} }));
    const keepAlive = setInterval(sendEmptyUpdate, 500);
    onTestFinished(() => clearInterval(keepAlive));
    ui = await startUi(cluster.server.kubeconfig, home, port);
    const asker = new WebSocket(`ws://127.0.0.1:${port}/live`, { origin: ui.origin });
    held.send(String(await once(asker, 'message').then(([challenge]) => challenge as Buffer)));
    asker.terminate();
    const offer = String(await once(held, 'message').then(([answer]) => answer as Buffer));
    expect(offer).toContain(secret);
    expect(offer).not.toContain(ui.secret);
    expect(await banner()()).toContain('stale');
    held.send(JSON.stringify({ type: 'welcome', secret: 'made up', resumeKey: 'made up' }));
    await once(held, 'close');

    await expect.poll(banner()).toBe('');
    await expect.poll(cells('ready')).toBe(2);
    expect(ui.secret).not.toBe(secret);
  });

  test('ends when another master answers', async () => {
    const { connection } = cluster.server;
    const [target, sparePort] = [Number(new URL(connection.server).port), await freePort()];
    const relay = await startRelay(target);
    const at = (port: number) => ({ ...connection, server: `https://127.0.0.1:${port}` });
    const path = join(home, 'masters.yaml');
    await writeFile(
      path,
      formatKubeconfig('c', at(relay.port), { 'c/master-1': at(relay.port), 'c/master-2': at(sparePort) }),
    );
    const theirs = await newPage((await anotherUi(path)).url);
    await expect.poll(cells('ready', theirs)).toBe(2);
    relay.close();
    await expect.poll(banner(theirs)).toContain('This data is stale');
    await arena.scale(2);
    const spare = await startRelay(target, sparePort);
    onTestFinished(() => spare.close());
    await expect.poll(banner(theirs)).toBe('');
    await expect.poll(cells('ready', theirs)).toBe(1);
  });

  test('is said when the API server hangs or dies, and ends when it is back', async () => {
    const { server } = cluster;
    await cluster.stopController();
    const pid = server.programs.pidOf('kube-apiserver')!;
    process.kill(pid, 'SIGSTOP');
    await expect.poll(banner()).toMatch(/This data is stale.*no answer within/);
    await expect.poll(() => page.title()).toMatch(/^Stale/);
    await server.stopApiServer();
    await expect.poll(banner()).toMatch(/This data is stale.*ECONNREFUSED/);
    expect(await cells('allocated')()).toBe(1);
    await server.startApiServer();
    await expect.poll(banner()).toBe('');
    await cluster.standIns.addNode('late');
    await page.getByRole('button', { name: 'late', exact: true }).waitFor();
  });
});

test('a cluster of an earlier release is shown, with what it lacks', async () => {
  const { admin } = cluster;
  const crds = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: '',
    plural: 'customresourcedefinitions',
    namespaced: false,
  };
  await admin.delete(crds, { name: `${EndedServer.plural}.kube-up.dev` });
  await admin.delete(ConfigMap, CLUSTER_INFO);
  await expect.poll(() => admin.text({ path: pathOf(EndedServer) }).catch(isNotFound)).toBe(true);
  const theirs = await newPage((await anotherUi(cluster.server.kubeconfig)).url);
  await expect.poll(textOf('.note', theirs)).toMatch(/does not keep ended servers.*Run .* up once/);
  await expect.poll(cells('allocated', theirs)).toBe(1);
  await expect.poll(textOf('.of-refused b', theirs)).toBe('Unknown');
  await expect.poll(banner(theirs)).toBe('');
});
