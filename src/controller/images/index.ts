import { MINUTE, SECOND } from '../../base/clock.js';
import { Node, Pod, ResourceQuota } from '../../resources/core/index.js';
import { ANNOTATIONS, Fleet, isMinionNode } from '../../resources/index.js';
import { cacheOf, type ControllerContext, type Part, queueOf } from '../context.js';
import { isRefusal, OWN_WRITE } from '../writes.js';
import { decidePullStep, pulledOn, pullIdOf, type PullStep } from './decide.js';
import { outsideQuota, type Pull, pullPod } from './pull-pod.js';
import { Wishes } from './wishes.js';

const CONCURRENCY = 4;
// After the last, the image is left to the node's first game, so that a bad one does not cost writes for ever.
const RETRY_DELAYS_MS = [15 * SECOND, 2 * MINUTE, 15 * MINUTE];

/** Has each minion pull the images of the fleets that can run there, before any server needs them. */
export function imagesPart(context: ControllerContext): Part {
  const { api, clock, events, fleets, nodes, pods, settings } = context;
  // With no agents, the nodes are not minions of ours.
  if (!settings.agent) return {};
  const queue = queueOf(context, 'images', CONCURRENCY, reconcile);
  const lookAtAll = (): void => [...nodes.values()].forEach(({ metadata }) => queue.add(metadata.name));
  const wishes = new Wishes(fleets, settings.agent.image, lookAtAll);
  const quotas = cacheOf(context, ResourceQuota);
  const quotasIn = quotas.index(({ metadata }) => metadata.namespace);
  const podsByNode = pods.index(({ spec }) => spec.nodeName);
  const pulling = pods.index((pod) => (pullIdOf(pod) ? 'all' : undefined));
  /** By node, and then by pull. */
  const failures = new Map<string, Map<string, { count: number; retryAt: number }>>();

  function fail(nodeName: string, id: string, why: string): void {
    const onNode = failures.get(nodeName) ?? new Map<string, { count: number; retryAt: number }>();
    const count = onNode.get(id)?.count ?? 0;
    onNode.set(id, { count: count + 1, retryAt: clock.now() + (RETRY_DELAYS_MS[count] ?? Infinity) });
    failures.set(nodeName, onNode);
    for (const fleet of wishes.fleetsOf(id).flatMap((key) => fleets.get(key) ?? [])) {
      events.warning(Fleet, fleet, 'ImageNotPulled', `A minion could not pull the images in advance: ${why}`);
    }
  }

  async function start(node: Node, pull: Pull): Promise<void> {
    const pod = pullPod(node, pull);
    try {
      await pods.track(() => api.create(Pod, pod, OWN_WRITE));
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // A refusal names the pod, which would make each node's event a new one.
      fail(node.metadata.name, pull.id, error.message.replaceAll(`"${pod.metadata.name}" `, ''));
    }
  }

  /** The Node remembers, so that the next controller does not pull everything again. */
  async function record(node: Node, id: string): Promise<void> {
    const ids = [...pulledOn(node).filter((earlier) => wishes.fleetsOf(earlier).length > 0), id];
    const merge = { metadata: { annotations: { [ANNOTATIONS.pulledImages]: ids.join(',') } } };
    await nodes.track(() => api.patch(Node, node.metadata, { merge }));
  }

  /** It runs nothing and holds no port, so there is no need to wait for its kubelet. */
  async function remove(pod: Pod): Promise<void> {
    const options = { preconditions: { uid: pod.metadata.uid }, gracePeriodSeconds: 0 };
    await pods.trackDelete(pod, () => api.delete(Pod, pod.metadata, options));
  }

  async function takeStep(node: Node, step: Exclude<PullStep, { do: 'nothing' }>): Promise<void> {
    if (step.do === 'start') return start(node, step.pull);
    if (step.do === 'record') return record(node, step.id);
    await remove(step.pod);
    if (step.do === 'give up') fail(node.metadata.name, step.id, step.why);
  }

  async function reconcile(name: string): Promise<number | void> {
    const node = nodes.get(name);
    if (!node) return void failures.delete(name);
    const wanted = (isMinionNode(node) ? wishes.on(node) : []).flatMap(
      (pull) => (quotasIn.count(pull.namespace) > 0 ? outsideQuota(pull) : pull) ?? [],
    );
    const failed = failures.get(name);
    for (const id of failed?.keys() ?? []) if (wishes.fleetsOf(id).length === 0) failed?.delete(id);
    const step = decidePullStep({
      node,
      wanted,
      pods: podsByNode.get(name),
      retryAt: (id) => failed?.get(id)?.retryAt ?? 0,
      underWay: pulling.count('all'),
      now: clock.now(),
    });
    if (step.do === 'nothing') return step.againInMs;
    await takeStep(node, step);
    queue.add(name);
  }

  nodes.onChange((before, after = before) => after && queue.add(after.metadata.name));
  quotas.onChange((before, after) => (!before || !after) && lookAtAll());
  pods.onChange((before, after) => {
    const pod = after ?? before;
    // Other pods matter only by their number.
    const matters = pod && (pullIdOf(pod) !== undefined || before?.spec.nodeName !== after?.spec.nodeName);
    if (matters && pod.spec.nodeName) queue.add(pod.spec.nodeName);
  });

  return {
    lead: (signal) => Promise.all([quotas.run(signal), quotas.synced(signal).then(() => queue.run(signal))]),
  };
}
