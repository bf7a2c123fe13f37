import { Histogram } from 'prom-client';
import { SECOND } from '../../base/clock.js';
import { type AllocationSpec, fleetNameOf } from '../../resources/index.js';
import type { ControllerContext } from '../context.js';
import type { Outcome } from './allocator.js';

/** Returns a way to record one answer. Without an outcome, the allocation failed. */
export function allocationMetrics({
  metrics,
  fleets,
}: ControllerContext): (spec: AllocationSpec, outcome: Outcome | undefined, ms: number) => void {
  const labelNames = ['fleet_name', 'cluster_name', 'is_multicluster', 'status', 'scheduling_strategy'];
  const histogram = (name: string, help: string, buckets: number[]): Histogram =>
    new Histogram({ name: `agones_gameserver_allocations_${name}`, help, buckets, labelNames, registers: [metrics] });
  const duration = histogram(
    'duration_seconds',
    'Seconds to answer an allocation',
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3],
  );
  const retries = histogram('retry_total', 'Picks that an allocation lost before its answer', [0, 1, 2, 3, 4, 5]);
  const labelsOf = (fleet = 'none', status = 'error', scheduling: string): Record<string, string> => ({
    fleet_name: fleet,
    cluster_name: 'none',
    is_multicluster: 'false',
    status,
    scheduling_strategy: scheduling,
  });
  // Fleets that come and go would otherwise leave their series behind for good.
  fleets.onChange((fleet, after) => {
    for (const scheduling of after ? [] : ['Packed', 'Distributed']) {
      for (const metric of [duration, retries]) metric.remove(labelsOf(fleet?.metadata.name, 'Allocated', scheduling));
    }
  });
  return ({ scheduling }, outcome, ms) => {
    const labels = labelsOf(
      outcome?.state === 'Allocated' ? fleetNameOf(outcome.server) : undefined,
      outcome?.state,
      scheduling,
    );
    duration.observe(labels, ms / SECOND);
    if (outcome) retries.observe(labels, outcome.retries);
  };
}
