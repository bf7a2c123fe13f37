// A minion from before a restore has no Node and looks empty, yet may hold matches for hours. Only its agents know.
import { type Instance, isAlive } from '../aws/index.js';
import { counted } from '../base/text.js';
import { ifPresent, type KubeApi } from '../kube/index.js';
import { FENCE, type FencedMinion } from '../reports/fence.js';
import { ConfigMap } from '../resources/core/index.js';
import type { ClusterState, Seen } from './plan-inputs.js';
import { isFenced, isMinion } from './tags.js';

/** Selects the one ConfigMap, which is all that the scaler may list. */
export const FENCE_QUERY = { namespace: FENCE.namespace, fieldSelector: `metadata.name=${FENCE.name}` };

export const fencedOf = ({ instances }: Pick<Seen, 'instances'>): Instance[] =>
  instances.filter((one) => isAlive(one) && isMinion(one) && isFenced(one));

const wordOf = (cluster: ClusterState | undefined, { id }: Instance): FencedMinion | undefined =>
  cluster?.fence?.get(id);

/** Why it can hold no match. Nothing, while it may. */
export function whyFinished(cluster: ClusterState | undefined, minion: Instance): string | undefined {
  if (minion.state === 'stopped') return 'EC2 has stopped it';
  return wordOf(cluster, minion)?.finished ? 'its agent says that its matches have ended' : undefined;
}

/** Completes a sentence about a minion that has not finished. */
export function describeWord(cluster: ClusterState | undefined, minion: Instance): string {
  const { matches } = wordOf(cluster, minion) ?? {};
  if (matches === undefined) return cluster ? 'its agent has not answered' : "its agent's word cannot be read";
  return matches > 0 ? `it holds ${counted(matches, 'match', 'matches')}` : 'its agent cannot rule out a match yet';
}

/** The entries of instances that are gone. */
export function staleEntries({ cluster, instances }: Seen): string[] {
  const alive = new Set(instances.filter(isAlive).map(({ id }) => id));
  return [...(cluster?.fence?.keys() ?? [])].filter((id) => !alive.has(id));
}

export async function dropEntries(api: KubeApi, ids: readonly string[]): Promise<void> {
  if (ids.length === 0) return;
  await ifPresent(api.patch(ConfigMap, FENCE, { merge: { data: Object.fromEntries(ids.map((id) => [id, null])) } }));
}
