import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { pause, SECOND } from '../../src/base/clock.js';
import { clientMetrics, endpointOf } from '../../src/controller/client-metrics.js';
import { KubeClient, WorkQueue } from '../../src/kube/index.js';
import { Node } from '../../src/resources/core/index.js';
import { freePort } from '../support/api-server.js';
import { VirtualClock } from '../support/virtual-clock.js';

test.each([
  ['/api/v1/pods', '/api/v1/pods'],
  ['/api/v1/nodes/i-1/status', '/api/v1/nodes/{name}/status'],
  ['/api/v1/namespaces/eu', '/api/v1/namespaces/{name}'],
  ['/api/v1/namespaces/eu/pods', '/api/v1/namespaces/{namespace}/pods'],
  [
    '/apis/agones.dev/v1/namespaces/eu/fleets/a/status',
    '/apis/agones.dev/v1/namespaces/{namespace}/fleets/{name}/status',
  ],
])('%s is counted as %s', (path, endpoint) => {
  expect(endpointOf(path)).toBe(endpoint);
});

test('a request that gets no answer is counted as an error', async () => {
  const registry = new Registry();
  const api = new KubeClient({ server: `https://127.0.0.1:${await freePort()}` });
  api.onExchange(clientMetrics(registry).noteExchange);
  await expect(api.list(Node)).rejects.toThrow();
  expect(await registry.metrics()).toContain('http_request_total{verb="GET",status_code="<error>"} 1\n');
});

test("a queue's metrics count its keys, their waits, their runs and their failures", async () => {
  const [registry, clock, stop] = [new Registry(), new VirtualClock(), new AbortController()];
  onTestFinished(() => stop.abort());
  const failing = new Set(['b']);
  const queue = new WorkQueue({
    clock,
    concurrency: 1,
    meter: clientMetrics(registry).ofQueue('q'),
    onError: () => {},
    async reconcile(key) {
      await pause(clock, 2 * SECOND);
      if (failing.delete(key)) throw new Error('once');
    },
  });
  const figures = async () => {
    const lines = (await registry.metrics()).matchAll(/^agones_k8s_client_workqueue_(\w+)\{queue_name="q"\} (.*)$/gm);
    return Object.fromEntries([...lines].map(([, name, value]) => [name!, Number(value)] as const));
  };
  void queue.run(stop.signal);
  for (const key of 'abbc') queue.add(key);
  await clock.advance(SECOND);
  expect(await figures()).toMatchObject({
    items_total: 3,
    depth: 2,
    longest_running_processor: 1,
    unfinished_work_seconds: 1,
  });
  await clock.advance(10 * SECOND);
  expect(await figures()).toMatchObject({
    items_total: 4,
    retries_total: 1,
    depth: 0,
    longest_running_processor: 0,
    latency_seconds_sum: expect.closeTo(0 + 2 + 4 + 1.98),
    work_duration_seconds_sum: 8,
  });
});
