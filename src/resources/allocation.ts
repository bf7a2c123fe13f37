import * as z from 'zod';
import { mapValues } from '../base/collections.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import type { FieldPath } from './causes.js';
import { choice } from './choice.js';
import type { GameServerStatus } from './game-server.js';
import { MAX_LIST_CAPACITY } from './game-server-spec.js';
import { dnsLabel, isLabelKey, isLabelValue, labels, labelsAndAnnotations } from './metadata.js';
import { ANNOTATIONS } from './names.js';
import { markProblems } from './own-metadata.js';
import { priority } from './priorities.js';
import { check, type Checked, type Problem } from './problems.js';

const MAX_SELECTORS = 100;
const MAX_PRIORITIES = 100;

// Clients give the largest 64-bit integer to mean no limit.
const amount = z
  .number()
  .overwrite((given) => Math.min(given, Number.MAX_SAFE_INTEGER))
  .int()
  .min(0);

/** Both ends are included, and a maximum of 0 means none. */
const inOrder =
  (min: string, max: string) =>
  (bounds: Record<string, unknown>, context: z.RefinementCtx): void => {
    if (bounds[max] && Number(bounds[max]) < Number(bounds[min])) {
      context.addIssue({ code: 'custom', path: [max], message: `must be 0, for no limit, or at least ${min}` });
    }
  };

const available = z.strictObject({ minAvailable: amount.default(0), maxAvailable: amount.default(0) });
const availableInOrder = inOrder('minAvailable', 'maxAvailable');

const requirement = z
  .strictObject({
    key: z.string().refine(isLabelKey, 'is not a valid label key'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(z.string().refine(isLabelValue, 'is not a valid label value')).default([]),
  })
  .refine(({ operator, values }) => operator.endsWith('In') === values.length > 0, {
    path: ['values'],
    message: 'must be given with In and NotIn, and with no other operator',
  });

const labelSelector = z.strictObject({
  matchLabels: labels.optional(),
  matchExpressions: z.array(requirement).optional(),
});

const selector = labelSelector.extend({
  gameServerState: choice('Ready', 'Allocated'),
  players: available.superRefine(availableInOrder).optional(),
  counters: z
    .record(
      z.string(),
      available
        .extend({ minCount: amount.default(0), maxCount: amount.default(0) })
        .superRefine(availableInOrder)
        .superRefine(inOrder('minCount', 'maxCount')),
    )
    .optional(),
  lists: z
    .record(z.string(), available.extend({ containsValue: z.string().optional() }).superRefine(availableInOrder))
    .optional(),
});
export type ServerSelector = z.output<typeof selector>;

const counterAction = z
  .strictObject({
    action: z.enum(['Increment', 'Decrement']).optional(),
    amount: amount.optional(),
    capacity: amount.optional(),
  })
  .refine(
    (given) => (given.action === undefined) === (given.amount === undefined),
    'must have both action and amount, or neither',
  );
export type CounterAction = z.output<typeof counterAction>;

const listAction = z.strictObject({
  capacity: amount.max(MAX_LIST_CAPACITY).optional(),
  addValues: z.array(z.string()).optional(),
  deleteValues: z.array(z.string()).optional(),
});
export type ListAction = z.output<typeof listAction>;

const selectors = z.array(selector).max(MAX_SELECTORS).default([]);

const spec = z.strictObject({
  selectors,
  preferred: selectors,
  required: selector.prefault({}),
  scheduling: choice('Packed', 'Distributed'),
  priorities: z.array(priority).max(MAX_PRIORITIES).default([]),
  metadata: labelsAndAnnotations.prefault({}),
  counters: z.record(z.string(), counterAction).default({}),
  lists: z.record(z.string(), listAction).default({}),
  multiClusterSetting: z
    .strictObject({
      enabled: z.boolean().optional(),
      // Checked only when it counts.
      policySelector: z.unknown().optional(),
    })
    .optional(),
});
export type AllocationSpec = z.output<typeof spec>;

export const allocationManifest = z.strictObject({
  apiVersion: z.literal('allocation.agones.dev/v1').optional(),
  kind: z.literal('GameServerAllocation').optional(),
  // It is never stored, so it needs no name.
  metadata: z.looseObject({ ...labelsAndAnnotations.shape, namespace: dnsLabel.optional() }).prefault({}),
  spec: spec.prefault({}),
  status: z.unknown().optional(),
});
/** A request with its defaults filled in. */
export type AllocationRequest = z.output<typeof allocationManifest>;

export interface AllocationStatus extends Pick<
  GameServerStatus,
  'ports' | 'address' | 'addresses' | 'nodeName' | 'counters' | 'lists'
> {
  state: 'Allocated' | 'UnAllocated' | 'Contention';
  gameServerName: string;
  source: string;
  metadata?: z.output<typeof labelsAndAnnotations>;
}

export interface GameServerAllocation extends KubeObject {
  spec: z.input<typeof spec>;
  status?: AllocationStatus;
}

/** An aggregated API, not a CRD: it can only be created, and the reply is the result. */
export const GameServerAllocation: Kind<GameServerAllocation> = {
  apiVersion: 'allocation.agones.dev/v1',
  kind: 'GameServerAllocation',
  plural: 'gameserverallocations',
  namespaced: true,
};

/** Kubernetes reads a null label as an empty one. Dropped like any other null, it would let a selector match more. */
function withEmptyLabels(value: unknown, field?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => withEmptyLabels(item));
  if (typeof value !== 'object' || value === null) return value;
  return mapValues(
    value as Record<string, unknown>,
    field === 'matchLabels' ? (label) => label ?? '' : withEmptyLabels,
  );
}

export function admitAllocation(written: unknown): Checked<AllocationRequest> {
  const request = check(allocationManifest, withEmptyLabels(written));
  if (!request.ok) return request;
  const selected = selectorsOf(request.value.spec).map(({ matchLabels }) => ({ labels: matchLabels }));
  const problems = [
    ...markProblems(request.value.spec.metadata, ['spec', 'metadata'], selected),
    ...(isMultiCluster(request.value.spec) ? multiClusterProblems(request.value.spec) : []),
  ];
  return problems.length > 0 ? { ok: false, problems } : request;
}

export const isMultiCluster = ({ multiClusterSetting }: Pick<AllocationSpec, 'multiClusterSetting'>): boolean =>
  multiClusterSetting?.enabled === true;

/** Of a multi-cluster request that has been admitted. */
export const policySelectorOf = ({ multiClusterSetting }: AllocationSpec): z.output<typeof labelSelector> =>
  multiClusterSetting?.policySelector ?? {};

function multiClusterProblems(asked: AllocationSpec): Problem[] {
  const checked = check(labelSelector, policySelectorOf(asked));
  const at = ['spec', 'multiClusterSetting', 'policySelector'];
  const placeOf = (n: number): FieldPath =>
    asked.selectors.length > 0 ? ['selectors', n] : n < asked.preferred.length ? ['preferred', n] : ['required'];
  const message = 'cannot be sent to another cluster, which would then match more servers. Use matchLabels';
  return [
    ...(checked.ok ? [] : checked.problems.map((problem) => ({ ...problem, path: [...at, ...problem.path] }))),
    ...selectorsOf(asked).flatMap(({ matchExpressions }, n) =>
      matchExpressions?.length ? [{ path: ['spec', ...placeOf(n), 'matchExpressions'], message }] : [],
    ),
  ];
}

/**
 * By cluster, why it may have another server for the same request: it could not be asked about the request's id, it was
 * sent the request and gave no answer, or it does have one.
 */
export type SecondServers = Record<string, 'NotAsked' | 'ReplyLost' | 'Found'>;

/** Of the reply to a multi-cluster request. */
export const secondServersIn = ({ metadata }: AllocationStatus): SecondServers =>
  JSON.parse(metadata?.annotations?.[ANNOTATIONS.secondServerPossible] ?? '{}') as SecondServers;

/** The reasons among the causes of a multi-cluster request that failed. The second one's message is `SecondServers`. */
export const MULTI_CLUSTER_CAUSES = { failed: 'MultiClusterFailed', secondServer: 'SecondServerPossible' } as const;

/** In the order in which they are tried. */
export const selectorsOf = ({ selectors, preferred, required }: AllocationSpec): ServerSelector[] =>
  selectors.length > 0 ? selectors : [...preferred, required];

/** The allocator service has no object of its own to annotate, so the id may also be among the server's annotations. */
export const requestIdOf = ({ metadata, spec }: AllocationRequest): string | undefined =>
  metadata.annotations?.[ANNOTATIONS.requestId] || spec.metadata.annotations?.[ANNOTATIONS.requestId] || undefined;
