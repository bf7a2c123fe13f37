// How the controller's client, caches and work queues fare, under the names that Agones gives those of client-go.
import { Counter, type CounterConfiguration, Gauge, Histogram, type Registry } from 'prom-client';
import { SECOND } from '../base/clock.js';
import { sum } from '../base/collections.js';
import type { CacheMeter, Exchange, QueueLoad, QueueMeter } from '../kube/index.js';

const SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const AMOUNTS = [0, 10, 100, 1000, 10_000, 100_000];

/** The path without the names in it, which would make a series of each object. */
export const endpointOf = (path: string): string =>
  path.replace(
    /^(\/api\/[^/]+|\/apis\/[^/]+\/[^/]+)(\/namespaces\/[^/]+(?=\/))?(\/[^/]+)(\/[^/]+)?/,
    (_, group: string, namespace: string | undefined, plural: string, name: string | undefined) =>
      `${group}${namespace ? '/namespaces/{namespace}' : ''}${plural}${name ? '/{name}' : ''}`,
  );

type Naming = Pick<CounterConfiguration<string>, 'name' | 'help' | 'labelNames' | 'registers'>;

export interface ClientMetrics {
  readonly noteExchange: (exchange: Exchange) => void;
  readonly ofCache: (resource: string) => CacheMeter;
  readonly ofQueue: (name: string) => QueueMeter;
}

export function clientMetrics(registry: Registry): ClientMetrics {
  const named = (name: string, help: string, labelNames: string[]): Naming => ({
    name: `agones_k8s_client_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const counter = (name: string, help: string, ...labels: string[]): Counter => new Counter(named(name, help, labels));
  const histogram = (name: string, help: string, buckets: number[], ...labels: string[]): Histogram =>
    new Histogram({ ...named(name, help, labels), buckets });

  const requests = counter('http_request_total', 'Requests to the Kubernetes API', 'verb', 'status_code');
  const latency = histogram(
    'http_request_duration_seconds',
    'Seconds until an answer began',
    SECONDS,
    'verb',
    'endpoint',
  );

  const lists = counter('cache_list_total', 'Lists that filled a cache', 'resource');
  const listTime = histogram('cache_list_duration_seconds', 'Seconds that such a list took', SECONDS, 'resource');
  const listItems = histogram('cache_list_items', 'Objects in such a list', AMOUNTS, 'resource');
  const watches = counter('cache_watches_total', 'Watches that have ended', 'resource');
  const shortWatches = counter('cache_short_watches_total', 'Watches that ended within a second', 'resource');
  const watchTime = histogram('cache_watch_duration_seconds', 'Seconds that a watch lasted', SECONDS, 'resource');
  const watchEvents = histogram('cache_watch_events', 'Events in a watch', AMOUNTS, 'resource');

  const added = counter('workqueue_items_total', 'Keys that were queued', 'queue_name');
  const retries = counter('workqueue_retries_total', 'Keys that failed, and run again', 'queue_name');
  const waitTime = histogram('workqueue_latency_seconds', 'Seconds that a key waited', SECONDS, 'queue_name');
  const workTime = histogram('workqueue_work_duration_seconds', 'Seconds that a key ran', SECONDS, 'queue_name');
  const loads = new Map<string, () => QueueLoad>();
  const ofLoad = (name: string, help: string, read: (load: QueueLoad) => number): Gauge =>
    new Gauge({
      ...named(`workqueue_${name}`, help, ['queue_name']),
      collect() {
        for (const [queue, load] of loads) this.set({ queue_name: queue }, read(load()));
      },
    });
  ofLoad('depth', 'Keys that wait', ({ waiting }) => waiting);
  ofLoad(
    'longest_running_processor',
    'Seconds so far of the key that has run longest',
    ({ runningMs }) => Math.max(0, ...runningMs) / SECOND,
  );
  ofLoad('unfinished_work_seconds', 'Seconds so far of all keys that run', ({ runningMs }) =>
    sum(runningMs, (ms) => ms / SECOND),
  );

  return {
    noteExchange({ method: verb, path, code, ms }) {
      requests.inc({ verb, status_code: code ?? '<error>' });
      latency.observe({ verb, endpoint: endpointOf(path) }, ms / SECOND);
    },
    ofCache(resource) {
      const labels = { resource };
      for (const metric of [lists, watches, shortWatches]) metric.inc(labels, 0);
      return {
        listed(ms, items) {
          lists.inc(labels);
          listTime.observe(labels, ms / SECOND);
          listItems.observe(labels, items);
        },
        watched(ms, events) {
          watches.inc(labels);
          if (ms < SECOND) shortWatches.inc(labels);
          watchTime.observe(labels, ms / SECOND);
          watchEvents.observe(labels, events);
        },
      };
    },
    ofQueue(name) {
      const labels = { queue_name: name };
      for (const metric of [added, retries]) metric.inc(labels, 0);
      return {
        follow: (load) => loads.set(name, load),
        added: () => added.inc(labels),
        started: (waitedMs) => waitTime.observe(labels, waitedMs / SECOND),
        failed: () => retries.inc(labels),
        finished: (ms) => workTime.observe(labels, ms / SECOND),
      };
    },
  };
}
