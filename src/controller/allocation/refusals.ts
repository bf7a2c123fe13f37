// Tells `status` and Prometheus of the requests that got no server. An allocation only counts in memory: a queue writes.
import { Counter } from 'prom-client';
import { SECOND } from '../../base/clock.js';
import { ifPresent, keyOf } from '../../kube/index.js';
import { REFUSALS, refusalsData, refusalsIn } from '../../reports/refusals.js';
import { ConfigMap, matchesSelector } from '../../resources/core/index.js';
import {
  type Fleet,
  LABELS,
  requestIdOf,
  selectorsOf,
  type ServerSelector,
  SYSTEM_NAMESPACE,
} from '../../resources/index.js';
import { type ControllerContext, queueOf } from '../context.js';
import { OWN_WRITE } from '../writes.js';
import type { Allocator, Outcome } from './allocator.js';
import type { Subject, Why } from './refusal-log.js';
import type { Order } from './reply.js';

const WRITE_EVERY_MS = SECOND;
const LONGEST_ASKED = 200;

/** The first that a selector names or fits. Of several that fit, the largest. */
function fleetAskedFor(selectors: readonly ServerSelector[], fleets: readonly Fleet[]): string | undefined {
  for (const selector of selectors) {
    const named = selector.matchLabels?.[LABELS.fleet];
    const fits = ({ metadata: { name }, spec }: Fleet): boolean =>
      name === named || matchesSelector(selector, { ...spec.template.metadata?.labels, [LABELS.fleet]: name });
    const [largest] = fleets.filter(fits).sort((a, b) => b.spec.replicas - a.spec.replicas);
    if (largest) return largest.metadata.name;
  }
  return undefined;
}

function describe(namespace: string, [first]: readonly ServerSelector[]): string {
  const terms = [
    ...Object.entries(first?.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`),
    ...(first?.matchExpressions ?? []).map(({ key, operator, values }) => `${key} ${operator} ${values.join('|')}`),
  ];
  return `${terms.map((term) => term.trim()).join(', ') || 'any server'} in the namespace ${namespace}`;
}

const labelsOf = ({ namespace, fleet }: Subject): Record<string, string> => ({
  namespace: namespace ?? 'none',
  fleet_name: fleet ?? 'none',
});

export interface RefusalKeeper {
  /** Without an outcome, the allocation failed. */
  readonly note: (order: Order, outcome: Outcome | undefined) => void;
  readonly lead: (signal: AbortSignal) => Promise<void>;
}

export function refusalKeeper(context: ControllerContext, allocator: Allocator): RefusalKeeper {
  const { api, clock, fleets, metrics, refusals } = context;
  const byNamespace = fleets.index(({ metadata }) => metadata.namespace);
  const subjectsOf = ({ metadata: { namespace = '', name } }: Fleet): Subject[] => [
    { namespace, fleet: name },
    { namespace, fleet: null },
  ];
  const exists = ({ namespace, fleet }: Subject): boolean =>
    namespace === null ||
    (fleet === null ? byNamespace.count(namespace) > 0 : !!fleets.get(keyOf({ namespace, name: fleet })));
  const counter = new Counter({
    name: 'kube_up_allocations_refused_total',
    help: 'Requests for a Ready server that got none',
    labelNames: ['namespace', 'fleet_name'],
    registers: [metrics],
    // Prometheus sees no increase in a series that starts at 1.
    collect() {
      const subjects = [{ namespace: null, fleet: null }, ...[...fleets.values()].flatMap(subjectsOf)];
      for (const subject of subjects) this.inc(labelsOf(subject), 0);
    },
  });
  fleets.onChange((before, after) => {
    if (!before || after) return;
    for (const subject of subjectsOf(before)) if (!exists(subject)) counter.remove(labelsOf(subject));
  });

  /** What the ConfigMap holds, once this term has read it. */
  let published: string | undefined;
  let quietUntil = 0;
  const queue = queueOf(context, 'refusals', 1, async () => {
    if (published === undefined) {
      const stored = refusalsIn(await ifPresent(api.get(ConfigMap, REFUSALS)));
      refusals.adopt(stored);
      published = JSON.stringify(stored);
    }
    if (clock.now() < quietUntil) return quietUntil - clock.now();
    refusals.keepOnly(exists);
    const now = refusals.read();
    if (JSON.stringify(now) !== published) {
      quietUntil = clock.now() + WRITE_EVERY_MS;
      await api.apply(ConfigMap, { metadata: REFUSALS, data: refusalsData(now) }, OWN_WRITE);
      published = JSON.stringify(now);
    }
    return now.entries.some(({ recent }) => recent > 0) ? WRITE_EVERY_MS : undefined;
  });

  return {
    note({ namespace, request }, outcome) {
      const id = requestIdOf(request);
      const requestId = id && `${namespace}/${id}`;
      if (outcome?.state === 'Allocated') return void refusals.withdraw(requestId);
      const all = selectorsOf(request.spec);
      // A matchmaker that looks only for a match to join expects to miss, and then asks for a new server.
      const selectors = outcome ? all.filter(({ gameServerState }) => gameServerState === 'Ready') : all;
      // No player is sent to the games of that namespace, which only try a minion out.
      if (selectors.length === 0 || namespace === SYSTEM_NAMESPACE) return;
      const candidates = byNamespace.get(namespace);
      const fleet = fleetAskedFor(selectors, candidates);
      const subject = { namespace: candidates.length > 0 ? namespace : null, fleet: fleet ?? null };
      const explain = (): Why => ({
        cause:
          outcome?.state === 'UnAllocated'
            ? allocator.whyNone(namespace, selectors, fleet)
            : outcome
              ? 'Contention'
              : 'Error',
        asked: describe(namespace, selectors).slice(0, LONGEST_ASKED),
      });
      if (refusals.refused(subject, explain, requestId)) counter.inc(labelsOf(subject));
      queue.addAfter(REFUSALS.name, Math.max(0, quietUntil - clock.now()));
    },
    lead(signal) {
      refusals.clear();
      published = undefined;
      queue.add(REFUSALS.name);
      return queue.run(signal);
    },
  };
}
