import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import type { ControllerContext } from '../../src/controller/context.js';
import { metricsPart } from '../../src/controller/metrics.js';

const NAME = 'agones_gameservers_node_count';

test('servers per minion add up from scrape to scrape, so that a rate shows the loads of its window', async () => {
  const loads: Record<string, number> = { a: 1, b: 9 };
  const cache = { onChange: () => undefined, index: () => undefined };
  const metrics = new Registry();
  metricsPart({
    metrics,
    servers: cache,
    onFleetGone: () => undefined,
    nodes: { values: () => Object.keys(loads).map((name) => ({ metadata: { name } })) },
    pods: cache,
    settings: { reservedPorts: [] },
    census: { countOn: (name: string) => loads[name] },
  } as unknown as ControllerContext);
  const scrape = async () => {
    const lines = (await metrics.getSingleMetricAsString(NAME)).split('\n');
    return (series: string) => Number(lines.find((line) => line.startsWith(`${NAME}_${series} `))?.split(' ')[1]);
  };

  const before = await scrape();
  loads.b = 5;
  const after = await scrape();
  const series = ['sum', 'count', ...[0, 1, 4, 5, '+Inf'].map((bound) => `bucket{le="${bound}"}`)];
  expect(series.map((name) => after(name) - before(name))).toEqual([6, 2, 0, 1, 1, 2, 2]);
});
