// The parts that count by fleet, on a model of the API server and a virtual clock.
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { allocationMetrics } from '../../src/controller/allocation/metrics.js';
import { createContext } from '../../src/controller/context.js';
import { metricsPart } from '../../src/controller/metrics.js';
import { ServerCreator } from '../../src/controller/sets/creator.js';
import { serveTerm } from '../../src/controller/term.js';
import { Fleet, GameServer, GameServerSet, LABELS } from '../../src/resources/index.js';
import { directApi } from '../scaler/model/api.js';
import { ApiModel } from '../simulation/fleets/model/api-model.js';
import { VirtualClock } from '../support/virtual-clock.js';

const ARENA = { namespace: 'default', name: 'arena' };
const labels = { [LABELS.fleet]: 'arena' };
const template = { spec: { template: { spec: { containers: [{ name: 'game', image: 'game' }] } } } };

async function start() {
  const clock = new VirtualClock();
  const model = new ApiModel(clock);
  const api = directApi(model, clock, () => {});
  const settings = { portRanges: { default: '7000-8000' }, reservedPorts: [] };
  const context = createContext({ api, clock, random: () => 0, log: pino({ level: 'silent' }), settings });
  const [creator, measure] = [new ServerCreator(context), allocationMetrics(context)];
  const term = new AbortController();
  onTestFinished(() => term.abort());
  void serveTerm(context, [metricsPart(context)], term.signal);
  const spec = { replicas: 1, scheduling: 'Packed', template };
  model.create(Fleet, { metadata: ARENA, spec } as never);
  const set = await api.create(GameServerSet, { metadata: { ...ARENA, labels }, spec } as never);
  await clock.advance(0);

  const answer = { state: 'Allocated', source: 'local', metadata: { labels } };
  const steps = {
    create: () => creator.create(set, 1),
    allocate: () => measure(spec as never, { answer, retries: 0, ms: 1 } as never),
    '-fleet': () => api.delete(Fleet, ARENA),
    '-set': () => api.delete(GameServerSet, ARENA),
    async '-server'() {
      const [{ metadata }] = [...context.servers.values()] as [GameServer];
      await api.patch(GameServer, metadata, { merge: { metadata: { finalizers: [] } } });
      await api.delete(GameServer, metadata);
    },
  };
  return async (story: string) => {
    for (const step of story.split(' ')) {
      await steps[step as keyof typeof steps]();
      await clock.advance(0);
    }
    const all = await context.metrics.getMetricsAsJSON();
    return all.filter(({ values }) => values.some((it) => it.labels.fleet_name === 'arena')).map(({ name }) => name);
  };
}

test.each([
  'create allocate -fleet -set -server',
  'create allocate -server -set -fleet',
  '-fleet -set create -server',
  'create -fleet allocate -set -server',
])('a deleted fleet leaves no series: %s', async (story) => {
  const seriesAfter = await start();
  expect(await seriesAfter(story)).toEqual([]);
});

test('a fleet keeps its series while it has no server', async () => {
  const seriesAfter = await start();
  expect(await seriesAfter('create allocate -server -set')).toEqual(
    expect.arrayContaining([
      'agones_gameserver_creation_duration',
      'agones_gameserver_allocations_duration_seconds',
      'agones_gameservers_total',
    ]),
  );
});
