// The allocator and the keeper of refusals, on a model of the API server and a virtual clock.
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../src/base/clock.js';
import { Allocator } from '../../../src/controller/allocation/allocator.js';
import { refusalKeeper } from '../../../src/controller/allocation/refusals.js';
import { createContext } from '../../../src/controller/context.js';
import { serveTerm } from '../../../src/controller/term.js';
import type { KubeApi } from '../../../src/kube/index.js';
import { REFUSALS, refusalsIn } from '../../../src/reports/refusals.js';
import { ConfigMap, Node } from '../../../src/resources/core/index.js';
import { Fleet, GameServer, LABELS, SYSTEM_NAMESPACE } from '../../../src/resources/index.js';
import { directApi } from '../../scaler/model/api.js';
import { ApiModel } from '../../simulation/fleets/model/api-model.js';
import { VirtualClock } from '../../support/virtual-clock.js';
import type { Spec } from './clients.js';
import { node, request, server } from './fixtures.js';

const of = (fleet: string, more = {}) => ({ matchLabels: { [LABELS.fleet]: fleet, ...more } });
const ARENA = { selectors: [of('arena')] };

async function start() {
  const clock = new VirtualClock();
  const model = new ApiModel(clock);
  const kube = { stored: undefined as ConfigMap | undefined, writes: 0, fails: false };
  const direct = directApi(model, clock, () => {});
  const api = {
    ...direct,
    get: (kind, ref) =>
      ref.name === REFUSALS.name && kube.stored ? Promise.resolve(kube.stored) : direct.get(kind, ref),
    async apply(_, object) {
      if (kube.fails) throw new Error('away');
      kube.writes++;
      return (kube.stored = object);
    },
  } as KubeApi;
  const addFleet = (name: string, replicas = 1, labels = {}) =>
    model.create(Fleet, {
      metadata: { namespace: 'default', name },
      spec: { replicas, template: { metadata: { labels } } },
    } as never);
  const addServer = (fleet: string, nodeName = 'one') =>
    model.create(GameServer, server(`${fleet}-1`, { nodeName }, { labels: of(fleet).matchLabels }));
  model.create(Node, node('one'));
  model.create(Node, node('cordoned', { unschedulable: true }));
  addFleet('arena');

  async function lead() {
    const settings = { portRanges: { default: '7000-8000' }, reservedPorts: [] };
    const context = createContext({ api, clock, random: () => 0, log: pino({ level: 'silent' }), settings });
    const allocator = new Allocator(context);
    const keeper = refusalKeeper(context, allocator);
    const term = new AbortController();
    onTestFinished(() => term.abort());
    void serveTerm(context, [keeper], term.signal);
    await clock.advance(0);
    async function ask(spec: Spec = ARENA, { id = '', namespace = 'default' } = {}) {
      const order = { namespace, request: request(spec, id) };
      keeper.note(order, await allocator.allocate(namespace, order.request));
    }
    const series = async () =>
      (await context.metrics.getSingleMetric('kube_up_allocations_refused_total')!.get()).values;
    return { ask, series, stop: () => term.abort() };
  }
  async function after(ms = SECOND) {
    await clock.advance(ms);
    return refusalsIn(kube.stored);
  }
  return { model, kube, addFleet, addServer, lead, after, ...(await lead()) };
}

test.each([
  { rule: 'an empty fleet', selectors: [of('arena')], fleet: 'arena', cause: 'NoneReady' },
  { rule: 'a label that no server has', selectors: [of('duel', { map: 'x' })], fleet: 'duel', cause: 'NoMatch' },
  { rule: 'a closed node', selectors: [of('closed')], fleet: 'closed', cause: 'NotOffered' },
  {
    rule: "the largest fleet with a template's label",
    selectors: [{ matchLabels: { game: 'ctf' } }],
    fleet: 'green',
    cause: 'NoneReady',
  },
  {
    rule: 'the first fleet that exists',
    selectors: [of('typo'), of('arena'), of('blue')],
    fleet: 'arena',
    cause: 'NoneReady',
  },
  {
    rule: 'a misspelt fleet',
    selectors: [of('typo')],
    fleet: null,
    cause: 'NoMatch',
    asked: 'agones.dev/fleet=typo in the namespace default',
  },
])('a refusal is traced to $rule', async ({ rule: _, selectors, ...entry }) => {
  const { addFleet, addServer, ask, after } = await start();
  for (const name of ['duel', 'closed']) addFleet(name);
  addFleet('blue', 0, { game: 'ctf' });
  addFleet('green', 5, { game: 'ctf' });
  addServer('duel');
  addServer('closed', 'cordoned');
  await after();
  await ask({ selectors });
  expect(await after()).toMatchObject({ total: 1, entries: [{ namespace: 'default', recent: 1, ...entry }] });
});

test('a later selector that hits, a search for a match to join and a trial game are no refusals', async () => {
  const { kube, addServer, ask, after } = await start();
  addServer('arena');
  await after();
  await ask({ selectors: [{ ...of('arena'), gameServerState: 'Allocated' }] });
  await ask({ selectors: [of('typo'), of('arena')] });
  await ask(ARENA, { namespace: SYSTEM_NAMESPACE });
  expect([await after(), kube.writes]).toEqual([{ total: 0, entries: [] }, 0]);
});

test('a request with an id counts once, stays recent while it is repeated, and no longer once it is served', async () => {
  const { addServer, ask, after, series } = await start();
  for (let n = 0; n < 4; n++) {
    await ask(ARENA, { id: 'ticket' });
    expect(await after(40 * SECOND)).toMatchObject({ total: 1, entries: [{ total: 1, recent: 1 }] });
  }
  addServer('arena');
  await after();
  await ask(ARENA, { id: 'ticket' });
  await ask(ARENA, { id: 'ticket' });
  expect(await after()).toMatchObject({ total: 1, entries: [{ recent: 0 }] });
  expect(await series()).toContainEqual({ labels: { namespace: 'default', fleet_name: 'arena' }, value: 1 });
});

test('a rush is written once a second, lapses after a minute, and then nothing is written', async () => {
  const { kube, ask, after } = await start();
  for (let n = 0; n < 300; n++) await ask().then(() => after(10));
  expect([await after(), kube.writes]).toMatchObject([{ entries: [{ total: 300, recent: 300 }] }, 4]);
  expect(await after(57 * SECOND)).toMatchObject({ entries: [{ recent: 100 }] });
  expect(await after(2 * SECOND)).toMatchObject({ total: 300, entries: [{ total: 300, recent: 0 }] });
  const { writes } = kube;
  await after(HOUR);
  expect(kube.writes).toBe(writes);
});

test('a failed write is made up for', async () => {
  const { kube, ask, after } = await start();
  kube.fails = true;
  await ask();
  await after(10 * SECOND);
  kube.fails = false;
  expect(await after(10 * SECOND)).toMatchObject({ entries: [{ total: 1, recent: 1 }] });
});

test("the next leader goes on with the totals, and lets its predecessor's refusals lapse", async () => {
  const { ask, after, stop, lead } = await start();
  await ask();
  await after();
  stop();
  const next = await lead();
  await after(30 * SECOND);
  await next.ask();
  expect(await after()).toMatchObject({ total: 2, entries: [{ total: 2, recent: 2 }] });
  expect(await after(30 * SECOND)).toMatchObject({ entries: [{ recent: 1 }] });
  next.stop();
  await lead();
  expect(await after(MINUTE)).toMatchObject({ total: 2, entries: [{ total: 2, recent: 0 }] });
});

test("a caller's words make no entries and no series, and those of a deleted fleet go", async () => {
  const { model, ask, after, series } = await start();
  await ask();
  const long = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`label-${n}`, 'value']));
  for (let n = 0; n < 500; n++) {
    await ask({ selectors: [of(`fleet-${n}`, long)] });
    await ask(ARENA, { namespace: `namespace-${n}` });
  }
  const { total, entries } = await after();
  expect([total, entries.map(({ namespace, fleet }) => `${namespace}/${fleet}`), (await series()).length]).toEqual([
    1001,
    ['default/arena', 'default/null', 'null/null'],
    3,
  ]);
  expect(entries[1]!.asked).toHaveLength(200);
  model.delete(Fleet, { namespace: 'default', name: 'arena' });
  expect([await after(), (await series()).length]).toMatchObject([{ total: 1001, entries: [{ namespace: null }] }, 1]);
});

test('of many refusing fleets, the latest 200 are kept', async () => {
  const { addFleet, ask, after } = await start();
  const names = Array.from({ length: 210 }, (_, n) => `fleet-${n}`);
  for (const name of names) addFleet(name);
  await after();
  for (const name of names) await ask({ selectors: [of(name)] });
  const { total, entries } = await after();
  expect([total, entries.map(({ fleet }) => fleet)]).toEqual([210, names.slice(10)]);
});
