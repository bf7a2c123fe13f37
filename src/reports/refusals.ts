// The allocations that got no server, which the leading controller keeps in a ConfigMap.
import * as z from 'zod';
import { MINUTE } from '../base/clock.js';
import { jsonIn } from '../base/json.js';
import type { ConfigMap } from '../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../resources/names.js';

export const REFUSALS = { namespace: SYSTEM_NAMESPACE, name: 'kube-up-refusals' };

/** How long a refusal counts as recent. The controller lets it lapse, so a reader's clock does not matter. */
export const RECENT_MS = MINUTE;

const cause = z.enum([
  'NoneReady',
  /** Servers are Ready, but the selectors fit none of them. */
  'NoMatch',
  /** Those that fit are on nodes or ports that take no new match. */
  'NotOffered',
  'Contention',
  /** The write failed. */
  'Error',
]);
export type RefusalCause = z.output<typeof cause>;

const refused = z.object({
  /** Null stands for all the namespaces that have no fleet. */
  namespace: z.string().nullable(),
  /** Null if the selectors led to no fleet. */
  fleet: z.string().nullable(),
  total: z.int(),
  recent: z.int(),
  /** Of the latest, as are the next two. RFC 3339. */
  lastAt: z.iso.datetime(),
  cause,
  /** The namespace and labels that it asked for, cut short. This is a caller's text. */
  asked: z.string(),
});
export type Refused = z.output<typeof refused>;

const schema = z.object({
  /** It only grows: also when an entry is dropped, or another controller takes over. */
  total: z.int(),
  entries: z.array(refused),
});
export type Refusals = z.output<typeof schema>;

export const refusalsData = (refusals: Refusals): Record<string, string> => ({ refusals: JSON.stringify(refusals) });

/** None, if the controller has written none, or someone has spoilt them. */
export function refusalsIn(configMap: ConfigMap | undefined): Refusals {
  return jsonIn(configMap?.data?.refusals, schema) ?? { total: 0, entries: [] };
}

/** Those of one namespace, or of all. */
export const refusedIn = (configMap: ConfigMap | undefined, namespace: string | undefined): Refused[] =>
  refusalsIn(configMap).entries.filter((entry) => !namespace || entry.namespace === namespace);
