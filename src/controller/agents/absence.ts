// No game can start, or hear of its allocation, on a minion with no agent. So such a minion is tainted.
import { type Clock, MINUTE, SECOND } from '../../base/clock.js';
import type { Index, KubeApi, Reconcile, WatchCache } from '../../kube/index.js';
import { AGENT_ANNOTATIONS, NO_AGENT_TAINT } from '../../resources/agent.js';
import { isNodeReady, Node, type Pod } from '../../resources/core/index.js';
import { isCordoned, isMinionNode, lacksAgent } from '../../resources/index.js';

// Longer than a restart, an image's pull or a machine's boot usually takes.
export const PATIENCE_MS = MINUTE;
// An agent in a crash loop runs for a moment now and then.
const STEADY_AFTER_MS = 10 * SECOND;
const LOOK_AGAIN_MS = 5 * SECOND;

function isSteady({ status }: Pod, now: number): boolean {
  const { state, restartCount = 0 } = status?.containerStatuses?.[0] ?? {};
  if (!state?.running) return false;
  return restartCount === 0 || now - Date.parse(state.running.startedAt ?? '') >= STEADY_AFTER_MS;
}

const isServed = (node: Node, agents: readonly Pod[], now: number): boolean =>
  node.metadata.annotations?.[AGENT_ANNOTATIONS.serving] !== undefined && agents.some((pod) => isSteady(pod, now));

/** A cordoned minion may have no agent on purpose, and a silent one cannot say. */
const needsAgent = (node: Node): boolean => isMinionNode(node) && isNodeReady(node) && !isCordoned(node);

interface AbsenceOptions {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly nodes: WatchCache<Node>;
  readonly agentsByNode: Index<Pod>;
}

/** Keeps the taint of one node true. */
export function absenceReconciler({ api, clock, nodes, agentsByNode }: AbsenceOptions): Reconcile {
  const absentSince = new Map<string, number>();

  async function setTaint(node: Node, wanted: boolean): Promise<void> {
    if (lacksAgent(node) === wanted) return;
    const others = node.spec?.taints?.filter(({ key }) => key !== NO_AGENT_TAINT) ?? [];
    const taints = wanted ? [...others, { key: NO_AGENT_TAINT, effect: 'NoSchedule' }] : others;
    const merge = { metadata: { resourceVersion: node.metadata.resourceVersion }, spec: { taints } };
    await nodes.track(() => api.patch(Node, node.metadata, { merge }));
  }

  return async (name) => {
    const [node, now] = [nodes.get(name), clock.now()];
    if (!node || !needsAgent(node)) return void absentSince.delete(name);
    if (isServed(node, agentsByNode.get(name), now)) {
      absentSince.delete(name);
      return setTaint(node, false);
    }
    const since = absentSince.get(name) ?? now;
    absentSince.set(name, since);
    if (now - since >= PATIENCE_MS) await setTaint(node, true);
    return LOOK_AGAIN_MS;
  };
}
