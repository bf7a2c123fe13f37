// How soon the live page draws a large cluster, and how it keeps up under churn. It needs a built dist/.
//   npm run bench:ui -- [--servers 10000] [--nodes 200] [--churn 50] [--runs 5]
import { parseArgs } from 'node:util';
import type { Browser, Page } from 'playwright-core';
import { MINUTE, pause, SECOND, systemClock } from '../../src/base/clock.js';
import { startDrain } from '../../src/machines/drain.js';
import type { Node } from '../../src/resources/core/index.js';
import type { GameServer, GameServerSet } from '../../src/resources/index.js';
import { type ApiServer, startApiServer } from '../../test/support/api-server.js';
import { launchChromium, type RunningUi, startUi } from '../../test/ui/browser.js';
import { startKubelet } from '../../test/ui/kubelet.js';
import { installHostPrograms } from '../test/host-programs.js';
import { offlineScript } from '../test/offline-script.js';
import { installTestTools } from '../test/tools.js';
import { figure, hardware, median, percentile, table } from './figures.js';
import { cpuSecondsOf, residentMibOf } from './fleet/meters.js';
import { inParallel, Scene } from './ui/scene.js';

const TARGET_MS = 2 * SECOND;
const FRAMES_FOR_MS = 10 * SECOND;

const given = (fallback: number): { type: 'string'; default: string } => ({ type: 'string', default: `${fallback}` });
const { values } = parseArgs({
  options: { servers: given(10_000), nodes: given(200), churn: given(50), runs: given(5) },
});
const [servers = 0, nodes = 0, churn = 0, runs = 0] = [values.servers, values.nodes, values.churn, values.runs].map(Number);
if (![servers, nodes, churn, runs].every((one) => Number.isInteger(one) && one > 0) || runs > nodes || 2 * runs > servers) {
  throw new Error('Give whole numbers above 0, with a node and two servers for each run.');
}

interface Cluster {
  readonly api: ApiServer;
  readonly scene: Scene;
  readonly set: GameServerSet;
  readonly nodes: readonly Node[];
  readonly servers: readonly GameServer[];
}

const nth = <T>(items: readonly T[], n: number): T => items[n % items.length] as T;

async function fill(api: ApiServer, scene: Scene): Promise<Cluster> {
  await scene.install('bench');
  const set = await scene.addFleet('arena', servers);
  const made = await inParallel(nodes, () => scene.addNode());
  const all = await inParallel(servers, (n) => scene.addServer(set, nth(made, n), n % 7 < 5 ? 'Allocated' : 'Ready'));
  return { api, scene, set, nodes: made, servers: all };
}

/** Resolves once the expression is true in the page, and the frame that shows it has been painted. */
async function untilDrawn(page: Page, expression: string): Promise<void> {
  await page.evaluate(`new Promise((drawn, late) => {
    const look = () => (${expression} ? setTimeout(drawn) : requestAnimationFrame(look));
    requestAnimationFrame(look);
    setTimeout(late, ${2 * MINUTE}, new Error('It was never drawn.'));
  })`);
}

const has = (selector: string): string => `document.querySelector(${JSON.stringify(selector)})`;
const hasCells = (count: number): string => `document.querySelectorAll('.cells > i').length === ${count}`;

const timings = new Map<string, number[]>();

async function time(what: string, act: () => Promise<unknown>, page: Page, expression: string): Promise<void> {
  const start = performance.now();
  await act();
  await untilDrawn(page, expression);
  timings.set(what, [...(timings.get(what) ?? []), performance.now() - start]);
}

const newPage = (browser: Browser): Promise<Page> => browser.newPage({ viewport: { width: 1440, height: 900 } });

/** Changes servers' states at a steady rate, none of which `timeChanges` uses. Resolves to the rate that it reached. */
async function stir({ scene, servers: all }: Cluster, signal: AbortSignal): Promise<number> {
  const [start, pool] = [performance.now(), all.slice(runs)];
  let made = 0;
  for (; !signal.aborted && performance.now() - start < 10 * MINUTE; made += 5) {
    const flip = (n: number): Promise<void> => {
      const server = nth(pool, (made + n) * 37);
      server.status.state = server.status.state === 'Ready' ? 'Allocated' : 'Ready';
      return scene.setState(server, server.status.state);
    };
    await inParallel(5, flip);
    await pause(systemClock, Math.max(0, start + ((made + 5) / churn) * SECOND - performance.now()));
  }
  return (made * SECOND) / (performance.now() - start);
}

async function timeChanges(cluster: Cluster, page: Page, run: number): Promise<void> {
  const { api, scene, set } = cluster;
  const [node, doomed] = [nth(cluster.nodes, run), nth(cluster.servers, run)];
  const [name, nodeName] = [scene.nextName(set), node.metadata.name];
  const cell = (phase: string, key: string): string => has(`.${phase}[data-server="${key}"]`);
  await time('A new server appears', () => scene.addServer(set, node, 'Ready', name), page, cell('ready', name));
  const added = { ...doomed, metadata: { ...doomed.metadata, name } };
  await time('An allocation appears', () => scene.setState(added, 'Allocated'), page, cell('allocated', name));
  const drain = (): Promise<void> => startDrain(api.admin, nodeName, 'shrink', Date.now());
  await time('A drain appears', drain, page, has(`[data-card="${nodeName}"] .tag`));
  await time('A crash appears', () => scene.crash(doomed), page, has(`a[href$="ended=${doomed.metadata.name}"]`));

  const type = (text: string) => (): Promise<void> => page.locator('input[type=search]').fill(text);
  await time('A search finds one server', type(name), page, hasCells(1));
  await time('That server opens', () => page.locator('.cells > i').dispatchEvent('click'), page, has('dialog dl'));
  await page.keyboard.press('Escape');
  await untilDrawn(page, `!${has('dialog')}`);
  await time('Clearing the search draws all again', type(''), page, hasCells(servers));
}

/** The time between each two frames, which is how long a key or a click may have to wait. */
const frameGaps = (page: Page): Promise<number[]> =>
  page.evaluate(`new Promise((end) => {
    const times = [];
    const note = () => times.push(performance.now()) > 1 && times.at(-1) - times[0] > ${FRAMES_FOR_MS}
      ? end(times.slice(1).map((at, n) => at - times[n])) : requestAnimationFrame(note);
    requestAnimationFrame(note);
  })`);

async function measure(cluster: Cluster, browser: Browser, ui: RunningUi, page: Page): Promise<string[]> {
  for (let run = 0; run < runs; run++) {
    const fresh = await newPage(browser);
    await time('First draw in a new browser profile', () => fresh.goto(ui.url), fresh, hasCells(servers));
    await fresh.close();
  }
  const calm = new AbortController();
  const stirring = stir(cluster, calm.signal);
  try {
    const cpuBefore = cpuSecondsOf(ui.pid);
    const gaps = await frameGaps(page);
    const cores = ((cpuSecondsOf(ui.pid) - cpuBefore) * SECOND) / FRAMES_FOR_MS;
    for (let run = 0; run < runs; run++) await timeChanges(cluster, page, run);
    calm.abort();
    return [
      `Churn: ${figure(await stirring)} changes a second.`,
      `Between frames under churn: median ${figure(median(gaps))} ms, 99th percentile ${figure(percentile(gaps, 0.99))} ms, longest ${figure(Math.max(...gaps))} ms.`,
      `The command under churn: ${figure(cores)} cores, ${figure(residentMibOf(ui.pid))} MiB.`,
    ];
  } finally {
    calm.abort();
  }
}

await offlineScript({ install: () => installHostPrograms().then(installTestTools) }, async () => {
  const api = await startApiServer();
  const [kubelet, browser] = [await startKubelet(api), await launchChromium()];
  let ui: RunningUi | undefined;
  try {
    console.error(`Writing ${nodes} nodes, and ${servers} servers with their pods`);
    const cluster = await fill(api, new Scene(api.admin, kubelet));
    const page = await newPage(browser);
    const start = performance.now();
    ui = await startUi(api.kubeconfig, api.programs.folder);
    await page.goto(ui.url);
    for (const [what, expression] of Object.entries({ 'every cell': hasCells(servers), 'free room': has('.meters') })) {
      await untilDrawn(page, expression);
      timings.set(`From the command's start to ${what}, once`, [performance.now() - start]);
    }
    const notes = await measure(cluster, browser, ui, page);
    console.log(`The live page with ${servers} servers on ${nodes} nodes, on ${hardware()}, Chromium ${browser.version()}`);
    const rows = [...timings].map(([what, all]) => [what, figure(median(all)), figure(Math.max(...all))]);
    console.log([table(['In milliseconds', 'Median', 'Slowest'], rows), ...notes].join('\n'));
    const targets = [...timings].filter(([what]) => /^First draw|appears$/.test(what));
    if (targets.some(([, all]) => median(all) > TARGET_MS)) process.exitCode = 1;
  } finally {
    kubelet.close();
    await Promise.all([browser.close(), ui?.stop()]);
    await api.close();
  }
});
