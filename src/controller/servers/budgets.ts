import { isAlreadyExists } from '../../kube/index.js';
import { PodDisruptionBudget } from '../../resources/core/index.js';
import { LABELS } from '../../resources/index.js';
import { cacheOf, type ControllerContext, type Part, queueOf } from '../context.js';

const NAME = 'agones-gameserver-safe-to-evict-false';
// More than can ever run, so no eviction is allowed. A percentage would have Kubernetes read each server's scale
// whenever a pod changes.
const ALL = 2 ** 31 - 1;

/** Keeps a disruption budget in each namespace that has servers, so that a drain cannot evict a game. */
export function budgetsPart(context: ControllerContext): Part {
  const { api, servers } = context;
  const budgets = cacheOf(context, PodDisruptionBudget, { fieldSelector: `metadata.name=${NAME}` });
  const living = servers.index(({ metadata }) => (metadata.deletionTimestamp ? undefined : metadata.namespace));
  const isMissing = (namespace: string): boolean => living.count(namespace) > 0 && !budgets.get(`${namespace}/${NAME}`);

  const queue = queueOf(context, 'budgets', 2, async (namespace) => {
    if (!isMissing(namespace)) return;
    const spec = { minAvailable: ALL, selector: { matchLabels: { [LABELS.safeToEvict]: 'false' } } };
    try {
      await budgets.track(() => api.create(PodDisruptionBudget, { metadata: { name: NAME, namespace }, spec }));
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
    }
  });
  servers.onChange((before, server) => !before && queue.add(server?.metadata.namespace ?? ''));
  budgets.onChange((budget, after) => !after && queue.add(budget?.metadata.namespace ?? ''));

  return {
    lead: (signal) => Promise.all([budgets.run(signal), budgets.synced(signal).then(() => queue.run(signal))]),
  };
}
