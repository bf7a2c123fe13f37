// Keeps one agent pod on each minion for the current release. A DaemonSet would not do: its rollout ends the old pod
// first, and with it the health stream of every game on the node.
import { type Clock, SECOND } from '../../base/clock.js';
import { type KubeApi, type View, WatchCache, WorkQueue } from '../../kube/index.js';
import { AGENT_ANNOTATIONS, AGENT_APP } from '../../resources/agent.js';
import { hasFinished, Node, Pod } from '../../resources/core/index.js';
import { LABELS, SYSTEM_NAMESPACE } from '../../resources/index.js';
import type { ClientMetrics } from '../client-metrics.js';
import { absenceReconciler } from './absence.js';
import { agentPod, type AgentRelease, CONTAINER, REQUESTS, revisionOf } from './agent-pod.js';
import { type AgentStep, decideAgentStep } from './decide.js';
import { hasPlaceForAgent, hasRoomToResize } from './node-capacity.js';

export interface AgentsOptions {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly nodes: WatchCache<Node>;
  /** How many game pods a node has. */
  readonly gamePodsOn: (nodeName: string) => number;
  /** Has every game pod. */
  readonly pods: View<Pod>;
  readonly release: AgentRelease;
  readonly meters?: ClientMetrics;
  readonly onError: (error: unknown, nodeName?: string) => void;
}

interface AgentsContext extends AgentsOptions {
  readonly agents: WatchCache<Pod>;
  readonly revision: string;
}

const LOOK_AGAIN_MS = 10 * SECOND;
// A busy node may have no room for days, and each look lists its pods.
const RESIZE_AGAIN_MS = 60 * SECOND;
// A pod that keeps failing at once is not made again faster than this.
const AFTER_FAILED_POD_MS = 5 * SECOND;

export const isGamePod = ({ metadata }: Pod): boolean => metadata.labels?.[LABELS.role] === 'gameserver';

async function livePodsOn({ api }: AgentsContext, { metadata }: Node): Promise<Pod[]> {
  const { items } = await api.list(Pod, { fieldSelector: `spec.nodeName=${metadata.name}` });
  return items.filter((pod) => !hasFinished(pod));
}

/** Whether the kubelet could give the agent what it asks for without ending a game. */
async function endsNoGame(fits: typeof hasPlaceForAgent, node: Node, context: AgentsContext): Promise<boolean> {
  return context.gamePodsOn(node.metadata.name) === 0 || fits(node, await livePodsOn(context, node));
}

/** Says whether it could be done now. Each write comes back as a change, which brings the next step. */
async function takeStep(step: AgentStep, node: Node, context: AgentsContext): Promise<boolean> {
  const { api, nodes, agents, release, revision } = context;
  switch (step.do) {
    case 'nothing':
      break;
    case 'announce': {
      const merge = { metadata: { annotations: { [AGENT_ANNOTATIONS.wanted]: revision } } };
      await nodes.track(() => api.patch(Node, node.metadata, { merge }));
      break;
    }
    case 'create':
      if (!(await endsNoGame(hasPlaceForAgent, node, context))) return false;
      await agents.track(() => api.create(Pod, agentPod(node, release)));
      break;
    case 'resize': {
      if (!(await endsNoGame(hasRoomToResize, node, context))) return false;
      const strategic = { spec: { containers: [{ name: CONTAINER, resources: { requests: REQUESTS } }] } };
      await agents.track(() => api.patch(Pod, step.pod.metadata, { strategic }, { subresource: 'resize' }));
      break;
    }
    case 'deleteIfEmpty':
      return !(await livePodsOn(context, node)).some(isGamePod) && takeStep({ ...step, do: 'delete' }, node, context);
    case 'delete': {
      const { uid, resourceVersion } = step.pod.metadata;
      const preconditions = { uid, resourceVersion };
      await agents.trackDelete(step.pod, () => api.delete(Pod, step.pod.metadata, { preconditions }));
    }
  }
  return true;
}

/** Runs until the signal aborts. The caches that it is given must be running and synced. */
export async function runAgents(options: AgentsOptions, signal: AbortSignal): Promise<void> {
  const { api, clock, nodes, pods, gamePodsOn, release, meters, onError } = options;
  const labelSelector = `${AGENT_APP.label}=${AGENT_APP.value}`;
  const agents = new WatchCache(api, Pod, {
    clock,
    namespace: SYSTEM_NAMESPACE,
    labelSelector,
    onError,
    meter: meters?.ofCache(Pod.plural),
  });
  const agentsByNode = agents.index(({ spec }) => spec.nodeName);
  const context = { ...options, agents, revision: revisionOf(release) };

  const resizeNotBefore = new WeakMap<Pod, number>();
  const queue = new WorkQueue({
    clock,
    concurrency: 8,
    meter: meters?.ofQueue('agents'),
    onError: (name, error) => onError(error, name),
    async reconcile(name) {
      const node = nodes.get(name);
      if (!node) return undefined;
      const hasGames = gamePodsOn(name) > 0;
      const step = decideAgentStep({ node, agents: agentsByNode.get(name), hasGames, revision: context.revision });
      if (step.do === 'delete' && step.pod.status?.phase === 'Failed') {
        const age = clock.now() - Date.parse(step.pod.metadata.creationTimestamp ?? '');
        if (age < AFTER_FAILED_POD_MS) return AFTER_FAILED_POD_MS - age;
      }
      const resizeIn = step.do === 'resize' ? (resizeNotBefore.get(step.pod) ?? 0) - clock.now() : 0;
      if (resizeIn > 0) return resizeIn;
      if (await takeStep(step, node, context)) return undefined;
      if (step.do === 'resize') resizeNotBefore.set(step.pod, clock.now() + RESIZE_AGAIN_MS);
      return LOOK_AGAIN_MS;
    },
  });

  const absences = new WorkQueue({
    clock,
    concurrency: 8,
    meter: meters?.ofQueue('absent agents'),
    onError: (name, error) => onError(error, name),
    reconcile: absenceReconciler({ api, clock, nodes, agentsByNode }),
  });

  const look = (name: string | undefined): void => [queue, absences].forEach((each) => name && each.add(name));
  const stops = [
    nodes.onChange((before, after = before) => look(after?.metadata.name)),
    agents.onChange((before, after = before) => look(after?.spec.nodeName)),
    pods.onChange((before, after = before) => after?.spec.nodeName && queue.add(after.spec.nodeName)),
  ];
  for (const node of nodes.values()) look(node.metadata.name);
  const work = agents.synced(signal).then(
    () => Promise.all([queue.run(signal), absences.run(signal)]),
    () => undefined,
  );
  await Promise.all([agents.run(signal), work]);
  for (const stop of stops) stop();
}
