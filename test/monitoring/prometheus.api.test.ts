// A real Prometheus scrapes the real controller, and the real scaler in its model of AWS.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { messageOf } from '../../src/base/errors.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { Node } from '../../src/resources/core/index.js';
import { FleetAutoscaler, LABELS } from '../../src/resources/index.js';
import { World } from '../scaler/model/world.js';
import { freePort, HOST_ADDRESS } from '../support/api-server.js';
import type { Arena } from '../support/arena.js';
import { useGameCluster } from '../support/game-cluster.js';
import { alerts, ALERTS_FILE, metricsIn, queries, variables } from './templates.js';

const cluster = useGameCluster();
const [port, scalerPort] = [await freePort(), await freePort()];
const world = new World({ minMinions: 1, maxMinions: 2 });
const scalerServer = createServer((_, response) => {
  const { registry } = world.metrics;
  void registry.metrics().then((text) => response.setHeader('content-type', registry.contentType).end(text));
});
let arena: Arena;

async function ask<T>(route: string, parameters: Record<string, string> = {}) {
  const reply = await fetch(`http://127.0.0.1:${port}/api/v1/${route}?${new URLSearchParams(parameters).toString()}`);
  const { data, error } = (await reply.json()) as { data: T; error?: string };
  if (error) throw new Error(`${error} in ${JSON.stringify(parameters)}`);
  return data;
}

/** As Grafana would, with one fleet chosen. */
const filledIn = (expr: string) =>
  expr.replaceAll('$__rate_interval', '5m').replaceAll('$namespace', 'games').replaceAll('$fleet', 'fleet');

async function samplesOf(query: string) {
  const { result } = await ask<{ result: { metric: Record<string, string>; value: [number, string] }[] }>('query', {
    query,
  });
  return result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
}

const valuesOf = async (query: string) => (await samplesOf(query)).map(({ value }) => value);
const request = (fleet: string) => arena.request({ selectors: [{ matchLabels: { [LABELS.fleet]: fleet } }] });

/** Prometheus sees a counter rise only from a value that it has scraped. */
async function nextScrape() {
  const since = Date.now() / 1000;
  await expect.poll(() => valuesOf(`timestamp(kube_up_controller_leading) > ${since}`)).toHaveLength(1);
}

async function fill() {
  await expect.poll(async () => (await request('fleet'), arena.tally())).toEqual({ Allocated: 3 });
}

/** Fills the fleet up to its autoscaler's limit, is refused, and has one match crash. */
async function rush() {
  await fill();
  expect(await request('fleet')).toMatchObject({ state: 'UnAllocated' });
  await arena.setState(arena.servers()[0]!, 'Unhealthy');
  await expect.poll(() => arena.tally()).toEqual({ Allocated: 2, Ready: 1 });
  await nextScrape();
}

beforeAll(async () => {
  world.scale(40);
  await world.pass(3 * MINUTE);
  await once(scalerServer.listen(scalerPort, '127.0.0.1'), 'listening');
  const { programs } = cluster.server;
  const targets = [`${HOST_ADDRESS}:${cluster.httpPort}`, `127.0.0.1:${scalerPort}`];
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [ALERTS_FILE],
    scrape_configs: [{ job_name: 'any', static_configs: [{ targets }] }],
  };
  await writeFile(join(programs.folder, 'prometheus.yml'), JSON.stringify(config));
  programs.start('prometheus', [
    '--config.file=prometheus.yml',
    '--storage.tsdb.path=tsdb',
    `--web.listen-address=127.0.0.1:${port}`,
  ]);
  await waitFor('Prometheus to answer', { everyMs: 100, withinMs: MINUTE }, async () => {
    await programs.expectRunning();
    return ask('targets').then(done, (error: unknown) => notYet(messageOf(error)));
  });

  arena = await cluster.arena('games');
  await arena.applyFleet(undefined);
  const policy = { type: 'Buffer', buffer: { bufferSize: 2, maxReplicas: 3 } };
  await cluster.admin.create(FleetAutoscaler, {
    metadata: arena.ref('buffer'),
    spec: { fleetName: 'fleet', policy },
  } as never);
});

afterAll(() => {
  world.stop();
  scalerServer.close().closeAllConnections();
});

test('on a busy cluster every query of the dashboard has data, and the alerts that should do so are raised', async () => {
  await expect.poll(() => arena.tally()).toEqual({ Ready: 2 });
  await nextScrape();
  await rush();
  await rush();
  await fill();
  const status = { conditions: [{ type: 'DiskPressure', status: 'True' }] };
  await cluster.admin.patch(
    Node,
    { name: await arena.addNode() },
    { strategic: { status } },
    { subresource: 'status' },
  );

  // A query has data if a series has a number, and each label that the legend shows.
  const hasData = async ({ expr, legendFormat = '' }: (typeof queries)[number]) =>
    (await samplesOf(filledIn(expr))).some(
      ({ labels, value }) =>
        Number.isFinite(value) && [...legendFormat.matchAll(/{{(\w+)}}/g)].every(([, label]) => label! in labels),
    );
  const withoutData = async () => {
    const found = await Promise.all(queries.map(hasData));
    return queries.filter((_, n) => !found[n]);
  };
  expect(queries.length).toBeGreaterThan(30);
  await expect.poll(withoutData, { interval: 1000 }).toEqual([]);
  const stat = (title: string) => valuesOf(filledIn(queries.find((query) => query.title === title)!.expr));
  await expect.poll(() => Promise.all(['Matches', 'Ready servers', 'Minions'].map(stat))).toEqual([[3], [0], [2]]);

  const choices = variables.map((query) => {
    const [, series = '', label] = /^label_values\((.*), (\w+)\)$/.exec(filledIn(query))!;
    return ask(`label/${label}/values`, { 'match[]': series });
  });
  expect(await Promise.all(choices)).toEqual([['games'], ['fleet']]);

  const raised = async () => {
    const all = await ask<{ alerts: { annotations: { summary: string } }[] }>('alerts');
    return all.alerts.map(({ annotations }) => annotations.summary);
  };
  await expect
    .poll(raised)
    .toEqual(
      expect.arrayContaining([
        'Requests for a server of games/fleet were refused.',
        'The fleet games/fleet has no Ready server.',
        'The autoscaler games/buffer is at its maximum, and short of its buffer.',
        'The node games-1 is short of memory, disk or process ids.',
        'The scaler reports group-at-limit.',
      ]),
    );
});

test('every metric that an alert or a panel names is one that Prometheus has scraped', async () => {
  const named = [...alerts, ...queries].flatMap(({ expr }) => metricsIn(expr));
  const unknown = async () => {
    const known = await ask<Record<string, [{ type: string }]>>('metadata');
    return named.filter(
      (name) => !known[name] && known[name.replace(/_(bucket|sum|count)$/, '')]?.[0].type !== 'histogram',
    );
  };
  expect(named).toContain('kube_up_node_unreachable');
  await expect.poll(unknown).toEqual([]);
});

test("the client's series name no object and no namespace", async () => {
  const endpoints = () => ask<string[]>('label/endpoint/values');
  await expect.poll(endpoints).toContain('/apis/agones.dev/v1/namespaces/{namespace}/fleets/{name}/status');
  expect((await endpoints()).filter((path) => /games\b|kube-up-/.test(path))).toEqual([]);
});
