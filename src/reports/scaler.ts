// The scaler's status, which it keeps in a ConfigMap for `status` and `shrink`.
import * as z from 'zod';
import { jsonIn } from '../base/json.js';
import type { ConfigMap, Deployment } from '../resources/core/index.js';
import { SCALER_NAME, SYSTEM_NAMESPACE } from '../resources/index.js';
import type { Problem, ScalerDecision } from './types.js';

export const SCALER = { namespace: SYSTEM_NAMESPACE, name: SCALER_NAME };

export const SCALER_DOWN: Problem = {
  code: 'scaler-down',
  subject: SCALER_NAME,
  message: 'The scaler is not running, or cannot reach AWS. Matches go on, but no minion is added or replaced.',
  remedy: 'Read `kube-up logs scaler`, with --previous if it keeps restarting.',
};

export interface ScalerStatus {
  /** `min` and `max` are those that the scaler went by. */
  readonly groups: readonly { name: string; min: number; max: number; needed: number; reason: string }[];
  readonly problems: readonly Problem[];
  readonly decisions: readonly ScalerDecision[];
}

const text = z.string();
const schema: z.ZodType<ScalerStatus> = z.object({
  groups: z.array(z.object({ name: text, min: z.int(), max: z.int(), needed: z.int(), reason: text })),
  problems: z.array(z.object({ code: text, subject: text, message: text, remedy: text, output: text.optional() })),
  decisions: z.array(z.object({ at: text, group: text.nullable(), action: text, reason: text, message: text })),
});

export const scalerStatusData = (status: ScalerStatus): Record<string, string> => ({ status: JSON.stringify(status) });

/** Nothing, if the scaler has written none, or someone has spoilt it. */
export function scalerStatusIn(configMap: ConfigMap | undefined): ScalerStatus | undefined {
  return jsonIn(configMap?.data?.status, schema);
}

/** For a reader who does not ask AWS. */
export const scalerProblems = (scaler: Deployment | undefined, said: ScalerStatus | undefined): Problem[] => [
  ...(scaler && !scaler.status?.readyReplicas ? [SCALER_DOWN] : []),
  ...(said?.problems ?? []),
];
