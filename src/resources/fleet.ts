import * as z from 'zod';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { INT_OR_STRING } from './crd.js';
import {
  overflowRules,
  REPLICA_COLUMNS,
  REPLICA_SUBRESOURCES,
  type ServerTemplate,
  setSpec,
  totals,
} from './game-server-set.js';
import { serverRules } from './game-server-spec.js';
import { AGONES_VERSION, ANNOTATIONS } from './names.js';
import { defineResource } from './resource.js';

const DEFAULT_STEP = '25%';
const STEP_RULE = 'must be a whole number that is not negative, or a percentage from 0% to 99%';

const step = z
  .union([z.number(), z.string()], STEP_RULE)
  .refine((size) => (typeof size === 'number' ? Number.isInteger(size) && size >= 0 : /^\d\d?%$/.test(size)), STEP_RULE)
  .meta(INT_OR_STRING)
  .default(DEFAULT_STEP);

const rollingUpdate = z
  .strictObject({ maxSurge: step, maxUnavailable: step })
  .refine((steps) => Object.values(steps).some((size) => parseInt(`${size}`) !== 0), {
    path: ['maxUnavailable'],
    message: 'cannot be 0 when maxSurge is 0',
  });
export type RollingUpdate = z.output<typeof rollingUpdate>;

const spec = setSpec.extend({
  // The API server must not default it: admission tells "left out" from 0.
  replicas: setSpec.shape.replicas.optional(),
  strategy: z
    .strictObject({
      type: z.enum(['RollingUpdate', 'Recreate']).default('RollingUpdate'),
      rollingUpdate: rollingUpdate.optional(),
    })
    .prefault({}),
});

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: z.string().optional(),
});

const status = totals.extend({
  /** The servers of the current template. */
  updatedReplicas: z.int().optional(),
  observedGeneration: z.int().optional(),
  conditions: z.array(condition).optional(),
});
export type FleetStatus = z.output<typeof status>;

/**
 * `Ready`: the fleet has all its servers up, and no idle one is of an old template.
 * `Progressing`: false, with the cause, while something keeps it from getting there.
 */
export const FLEET_CONDITIONS = { ready: 'Ready', progressing: 'Progressing' } as const;

export interface Fleet extends KubeObject {
  spec: Omit<z.output<typeof spec>, 'template' | 'replicas'> & { replicas: number; template: ServerTemplate };
  status?: FleetStatus;
}

export const Fleet: Kind<Fleet> = { apiVersion: 'agones.dev/v1', kind: 'Fleet', plural: 'fleets', namespaced: true };

/** Nothing, for Recreate. */
export function rollingUpdateOf({ strategy }: Fleet['spec']): RollingUpdate | undefined {
  if (strategy.type === 'Recreate') return undefined;
  return strategy.rollingUpdate ?? { maxSurge: DEFAULT_STEP, maxUnavailable: DEFAULT_STEP };
}

export const fleetResource = defineResource<Fleet>({
  kind: Fleet,
  spec,
  status,
  shortNames: ['flt'],
  columns: [
    ...REPLICA_COLUMNS,
    { name: 'Message', jsonPath: '.status.conditions[?(@.type=="Ready")].message', type: 'string', priority: 1 },
  ],
  subresources: REPLICA_SUBRESOURCES,
  rules: (fleet, { previous, portRanges }) => [
    ...serverRules(fleet.spec.template, ['spec', 'template'], portRanges),
    ...overflowRules(fleet.spec, previous?.spec),
  ],
  complete(fleet, { previous }, written) {
    const steps = rollingUpdateOf(fleet.spec);
    const annotations = { ...fleet.metadata.annotations, [ANNOTATIONS.sdkVersion]: AGONES_VERSION };
    return {
      ...fleet,
      metadata: { ...fleet.metadata, annotations },
      spec: {
        ...fleet.spec,
        // A manifest that leaves the size to an autoscaler must not reset it.
        replicas: fleet.spec.replicas ?? previous?.spec.replicas ?? 0,
        strategy: { ...fleet.spec.strategy, ...(steps && { rollingUpdate: steps }) },
        template: written.spec.template,
      },
    };
  },
});
