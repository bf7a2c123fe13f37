import { Histogram } from 'prom-client';
import { SECOND } from '../../base/clock.js';
import { type AllocationSpec, isMultiCluster, LABELS } from '../../resources/index.js';
import type { ControllerContext } from '../context.js';
import type { Answer } from './reply.js';

interface Measured {
  /** Without one, the allocation failed. */
  readonly answer: Answer | undefined;
  readonly retries: number;
  readonly ms: number;
}

/** Returns a way to record one answer. */
export function allocationMetrics({
  metrics,
  onFleetGone,
}: ControllerContext): (spec: AllocationSpec, measured: Measured) => void {
  const labelNames = ['fleet_name', 'cluster_name', 'is_multicluster', 'status', 'scheduling_strategy'];
  const histogram = (name: string, help: string, buckets: number[]): Histogram =>
    new Histogram({ name: `agones_gameserver_allocations_${name}`, help, buckets, labelNames, registers: [metrics] });
  const duration = histogram(
    'duration_seconds',
    'Seconds to answer an allocation',
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3],
  );
  const retries = histogram('retry_total', 'Picks that an allocation lost before its answer', [0, 1, 2, 3, 4, 5]);
  const labelsOf = (
    fleet = 'none',
    status = 'error',
    scheduling: string,
    isMulti: boolean,
  ): Record<string, string> => ({
    fleet_name: fleet,
    cluster_name: 'none',
    is_multicluster: `${isMulti}`,
    status,
    scheduling_strategy: scheduling,
  });
  onFleetGone((name) => {
    for (const scheduling of ['Packed', 'Distributed']) {
      for (const isMulti of [false, true]) {
        const labels = labelsOf(name, 'Allocated', scheduling, isMulti);
        for (const metric of [duration, retries]) metric.remove(labels);
      }
    }
  });
  return (spec, { answer, ...measured }) => {
    const state = answer?.failure ? undefined : answer?.state;
    // Nothing would ever remove the series of another cluster's fleet.
    const fleet = answer?.source === 'local' ? answer.metadata?.labels?.[LABELS.fleet] : undefined;
    const labels = labelsOf(fleet, state, spec.scheduling, isMultiCluster(spec));
    duration.observe(labels, measured.ms / SECOND);
    if (state) retries.observe(labels, measured.retries);
  };
}
