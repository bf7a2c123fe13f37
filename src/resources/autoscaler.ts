import * as z from 'zod';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { type AutoscalerPolicy, autoscalerPolicy } from './autoscaler-policy.js';
import { AGE_COLUMN } from './crd.js';
import { objectName } from './metadata.js';
import type { FieldPath } from './causes.js';
import { defineResource } from './resource.js';

const DEFAULT_SYNC_SECONDS = 30;

// Go clients send empty text and 0 for what they have not set.
const spec = z.strictObject({
  fleetName: objectName,
  policy: autoscalerPolicy,
  sync: z
    .strictObject({
      type: z
        .string()
        .refine((type) => type === '' || type === 'FixedInterval', 'must be FixedInterval')
        .overwrite((type) => type || 'FixedInterval')
        .default('FixedInterval'),
      fixedInterval: z
        .strictObject({
          seconds: z
            .int()
            .min(0)
            .overwrite((seconds) => seconds || DEFAULT_SYNC_SECONDS)
            .default(DEFAULT_SYNC_SECONDS),
        })
        .prefault({}),
    })
    .prefault({}),
});

const status = z.object({
  currentReplicas: z.int().optional(),
  desiredReplicas: z.int().optional(),
  lastScaleTime: z.string().optional(),
  ableToScale: z.boolean().optional(),
  scalingLimited: z.boolean().optional(),
  /** The policy's bound that keeps the fleet below its buffer. `scalingLimited` is also true at the minimum. */
  limitReached: z.enum(['maxReplicas', 'maxCapacity']).optional(),
  lastAppliedPolicy: z.string().optional(),
  /** Why it is not able to scale. */
  message: z.string().optional(),
});
export type FleetAutoscalerStatus = z.output<typeof status>;

export interface FleetAutoscaler extends KubeObject {
  spec: z.output<typeof spec>;
  status?: FleetAutoscalerStatus;
}

export const FleetAutoscaler: Kind<FleetAutoscaler> = {
  apiVersion: 'autoscaling.agones.dev/v1',
  kind: 'FleetAutoscaler',
  plural: 'fleetautoscalers',
  namespaced: true,
};

/** Those that name this fleet. */
export const autoscalersFor = (
  fleet: { readonly namespace?: string; readonly name: string },
  all: readonly FleetAutoscaler[],
): FleetAutoscaler[] =>
  all.filter(({ metadata, spec }) => metadata.namespace === fleet.namespace && spec.fleetName === fleet.name);

function scheduleEnds(
  policy: AutoscalerPolicy,
  at: FieldPath = ['spec', 'policy'],
): { path: FieldPath; end: string }[] {
  if (policy.type === 'Chain')
    return policy.chain?.flatMap((entry, n) => scheduleEnds(entry, [...at, 'chain', n])) ?? [];
  const end = policy.type === 'Schedule' ? policy.schedule?.between?.end : undefined;
  return end ? [{ path: [...at, 'schedule', 'between', 'end'], end }] : [];
}

export const fleetAutoscalerResource = defineResource<FleetAutoscaler>({
  kind: FleetAutoscaler,
  spec,
  status,
  shortNames: ['fas'],
  columns: [
    { name: 'Fleet', jsonPath: '.spec.fleetName', type: 'string' },
    { name: 'Policy', jsonPath: '.status.lastAppliedPolicy', type: 'string' },
    { name: 'Desired', jsonPath: '.status.desiredReplicas', type: 'integer' },
    { name: 'Able', jsonPath: '.status.ableToScale', type: 'boolean' },
    AGE_COLUMN,
    { name: 'Message', jsonPath: '.status.message', type: 'string', priority: 1 },
  ],
  subresources: { status: {} },
  rules({ spec: { policy } }, { previous, now = -Infinity }) {
    // A schedule that has run its course must not block every later edit.
    const accepted = previous ? scheduleEnds(previous.spec.policy).map(({ end }) => end) : [];
    return scheduleEnds(policy)
      .filter(({ end }) => Date.parse(end) < now && !accepted.includes(end))
      .map(({ path }) => ({ path, message: 'must be in the future' }));
  },
});
