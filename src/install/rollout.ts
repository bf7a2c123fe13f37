// How far the controller's or the scaler's Deployment has come. With several masters, only the Ready ones count.
import { done, type Look, notYet } from '../base/wait.js';
import { ifPresent, type KubeApi, Lease } from '../kube/index.js';
import {
  conditionOf,
  type ContainerStatus,
  Deployment,
  hasCondition,
  isNodeReady,
  Node,
  Pod,
} from '../resources/core/index.js';
import { MASTER_NODES } from '../resources/index.js';

const isSingle = ({ spec }: Deployment): boolean => (spec.replicas ?? 1) <= 1;
export const isServing = (pod: Pod): boolean => hasCondition(pod, 'Ready') && !pod.metadata.deletionTimestamp;

async function podsOf(api: KubeApi, { metadata: { namespace, name } }: Deployment): Promise<Pod[]> {
  return (await api.list(Pod, { namespace, labelSelector: `app=${name}` })).items;
}

const isHoldingUp = ({ state }: ContainerStatus): boolean => !state?.running && state?.terminated?.exitCode !== 0;

export function describePod(pod: Pod | undefined): string {
  if (!pod) return 'its pod is not made yet';
  if (pod.metadata.deletionTimestamp) return 'its former pod is stopping';
  if (!pod.spec.nodeName) return `its pod has no node. ${conditionOf(pod, 'PodScheduled')?.message ?? ''}`.trim();
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const { state, lastState } = initContainerStatuses.find(isHoldingUp) ?? containerStatuses[0] ?? {};
  const exit = state?.terminated ?? lastState?.terminated;
  if (exit && !state?.running) return `it exited with code ${exit.exitCode}. ${exit.message ?? ''}`.trim();
  return state?.waiting?.message ?? 'it is starting';
}

/** Whether all its pods are of the current template, started or not. */
function isUpdated({ metadata, spec, status = {} }: Deployment): boolean {
  const { observedGeneration, replicas, updatedReplicas } = status;
  return (
    observedGeneration === metadata.generation &&
    [replicas, updatedReplicas].every((count) => count === (spec.replicas ?? 1))
  );
}

const isOnlyPodReady = (deployment: Deployment): boolean =>
  isUpdated(deployment) && deployment.status?.readyReplicas === 1;

/** Whether its leader is a pod that is ready, however the standbys are. */
export async function isLed(api: KubeApi, deployment: Deployment): Promise<boolean> {
  if (isSingle(deployment)) return isOnlyPodReady(deployment);
  const [lease, pods] = await Promise.all([ifPresent(api.get(Lease, deployment.metadata)), podsOf(api, deployment)]);
  return pods.some((pod) => pod.metadata.name === lease?.spec.holderIdentity && isServing(pod));
}

/**
 * Kubernetes counts the pod of a master that is dead, or has not joined, as the one that may be unavailable, and would
 * never replace another. So while a rollout lasts we allow for those, and one more.
 */
async function pace(api: KubeApi, deployment: Deployment, liveMasters: number): Promise<void> {
  const { metadata, spec, status } = deployment;
  if (status?.observedGeneration !== metadata.generation) return;
  const absent = Math.max((spec.replicas ?? 1) - Math.max(liveMasters, 1), 0);
  const maxUnavailable = isUpdated(deployment) ? 1 : absent + 1;
  const { rollingUpdate } = spec.strategy ?? {};
  if (!rollingUpdate || rollingUpdate.maxUnavailable === maxUnavailable) return;
  const merge = { spec: { strategy: { rollingUpdate: { maxUnavailable } } } };
  await api.patch(Deployment, metadata, { merge });
}

/** Done once each Ready master runs a ready pod of the current template. It keeps a rollout going past the others. */
export async function advanceRollout(api: KubeApi, deployment: Deployment): Promise<Look<void>> {
  if (isSingle(deployment))
    return isOnlyPodReady(deployment) ? done(undefined) : notYet(describePod((await podsOf(api, deployment))[0]));
  const [pods, { items: masters }] = await Promise.all([podsOf(api, deployment), api.list(Node, MASTER_NODES)]);
  const ready = masters.filter(isNodeReady).map(({ metadata }) => metadata.name);
  const served = pods.filter(isServing).map(({ spec }) => spec.nodeName);
  // A pod is marked a moment after its Node, and until then Kubernetes counts it as available.
  await pace(api, deployment, new Set([...ready, ...served]).size);
  if (ready.length === 0) return notYet('no master is Ready');
  const late = ready.find((name) => !served.includes(name));
  if (late) return notYet(`on ${late}, ${describePod(pods.find(({ spec }) => spec.nodeName === late))}`);
  return isUpdated(deployment) ? done(undefined) : notYet('its pods are being replaced, one at a time');
}
