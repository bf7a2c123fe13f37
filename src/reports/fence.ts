// The minions that a restore has fenced, and what their agents say. The controller asks them, outside the Kubernetes API.
import * as z from 'zod';
import { jsonIn } from '../base/json.js';
import type { ConfigMap } from '../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../resources/index.js';

/** It has one key for each such minion: the instance's id. */
export const FENCE = { namespace: SYSTEM_NAMESPACE, name: 'kube-up-fence' };

export interface FencedMinion {
  /** Its private address. */
  readonly address: string;
  /** How many of its games may be playing. Absent until its agents have answered. */
  readonly matches?: number;
  /** Its agents' word that no game plays there, and that none will start to. */
  readonly finished?: boolean;
}

const schema: z.ZodType<FencedMinion> = z.object({
  address: z.ipv4(),
  matches: z.int().min(0).optional(),
  finished: z.boolean().optional(),
});

export const fenceData = (minions: Iterable<readonly [string, FencedMinion]>): Record<string, string> =>
  Object.fromEntries([...minions].map(([id, minion]) => [id, JSON.stringify(minion)]));

/** A spoilt entry is left out, so nothing is known of that minion. */
export function fenceIn(configMap: ConfigMap | undefined): Map<string, FencedMinion> {
  const entries = Object.entries(configMap?.data ?? {}).flatMap(([id, text]) => {
    const minion = jsonIn(text, schema);
    return minion ? [[id, minion] as const] : [];
  });
  return new Map(entries);
}

/** Where a fenced minion's agents answer, on its private address. No game can get this port. */
export const WORD_PORT = 10252;

/** It is asked with POST, since the answer can bind the minion. */
export const wordPath = (node: string): string => `/v1/nodes/${encodeURIComponent(node)}/word`;

export interface AgentWord {
  /** The minion that answers. */
  readonly node: string;
  readonly matches: number;
  readonly finished: boolean;
}

const wordSchema: z.ZodType<AgentWord> = z
  .object({ node: z.string(), matches: z.int().min(0), finished: z.boolean() })
  .refine(({ matches, finished }) => !finished || matches === 0);

export const wordIn = (text: string): AgentWord | undefined => jsonIn(text, wordSchema);
