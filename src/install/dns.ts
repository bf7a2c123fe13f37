import { MINUTE } from '../base/clock.js';
import { groupBy } from '../base/collections.js';
import type { KubeObject } from '../base/kube-object.js';
import { counted } from '../base/text.js';
import { done, type Look, notYet } from '../base/wait.js';
import { ifPresent, type KubeApi, type Waiting, waitOnCluster } from '../kube/index.js';
import { ConfigMap, Deployment, hasCondition, Node, Pod, Service } from '../resources/core/index.js';
import { applyInOrder, outOfDate } from './apply.js';
import {
  API_ENDPOINTS,
  CLUSTER_INFO,
  DaemonSet,
  DNS_SERVICE,
  dnsObjects,
  isFull,
  isInService,
  isMarkedFull,
  KUBEADM_DNS,
  NO_ROOM,
  onlyApiAddress,
  RESOLVERS,
} from './dns-plan.js';
import { EndpointSlice } from './endpoints.js';

export interface DnsChanges {
  /** The nodes whose mark is wrong: those that have it lose it, and the others get it. */
  readonly mismarked: readonly Node[];
  readonly objects: readonly KubeObject[];
}

const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';

async function resolverPods(api: KubeApi): Promise<Pod[]> {
  const query = { namespace: RESOLVERS.namespace, labelSelector: `app=${RESOLVERS.name}`, fieldSelector: UNFINISHED };
  return (await api.list(Pod, query)).items;
}

async function mismarkedNodes(api: KubeApi): Promise<Node[]> {
  const [{ items: nodes }, resolvers] = await Promise.all([api.list(Node), resolverPods(api)]);
  const served = new Set(resolvers.map(({ spec }) => spec.nodeName));
  const others = nodes.filter(({ metadata }) => !served.has(metadata.name));
  if (others.length === 0) return [];
  const { items: pods } = await api.list(Pod, {
    fieldSelector: UNFINISHED,
    trim: ({ metadata: { name }, spec: { nodeName } }) => ({ metadata: { name }, spec: { nodeName, containers: [] } }),
  });
  const podsByNode = groupBy(pods, ({ spec }) => spec.nodeName);
  return others.filter((node) => isMarkedFull(node) !== isFull(node, podsByNode.get(node.metadata.name) ?? []));
}

/** What is left to do, if anything is. It only reads. A cluster that lacks kubeadm's DNS is left as its owner made it. */
export async function pendingDns(
  api: KubeApi,
  hasSeveralMasters: boolean,
): Promise<DnsChanges | undefined> {
  const [kubeadms, service, clusterInfo, apiEndpoints] = await Promise.all([
    ifPresent(api.get(Deployment, KUBEADM_DNS)),
    ifPresent(api.get(Service, DNS_SERVICE)),
    ifPresent(api.get(ConfigMap, CLUSTER_INFO)),
    ifPresent(api.get(EndpointSlice, API_ENDPOINTS)),
  ]);
  if (!kubeadms || !service) return undefined;
  const apiAddress = hasSeveralMasters ? undefined : onlyApiAddress(clusterInfo, apiEndpoints);
  const [objects, mismarked] = await Promise.all([
    outOfDate(api, dnsObjects(kubeadms.spec.template, apiAddress)),
    mismarkedNodes(api),
  ]);
  const isSettled = objects.length === 0 && mismarked.length === 0 && kubeadms.spec.replicas === 0;
  return isSettled ? undefined : { mismarked, objects };
}

/** Adds resolvers and takes none away. The marks go first, as they keep resolvers from preempting. */
export async function startResolvers(
  api: KubeApi,
  { mismarked, objects }: DnsChanges,
  signal?: AbortSignal,
): Promise<void> {
  for (const node of mismarked) {
    const merge = { metadata: { labels: { [NO_ROOM]: isMarkedFull(node) ? null : 'true' } } };
    await ifPresent(api.patch(Node, node.metadata, { merge }, { signal }));
  }
  await applyInOrder(api, objects, signal);
}

async function lookAtResolvers(api: KubeApi): Promise<Look<void>> {
  const [{ items: nodes }, pods, resolvers, kubeadms] = await Promise.all([
    api.list(Node),
    resolverPods(api),
    api.get(DaemonSet, RESOLVERS),
    api.get(Deployment, KUBEADM_DNS),
  ]);
  const served = new Set(pods.filter((pod) => hasCondition(pod, 'Ready')).map(({ spec }) => spec.nodeName));
  const awaited = nodes.filter(isInService).map(({ metadata }) => metadata.name);
  const late = awaited.filter((name) => !served.has(name));
  if (late.length > 0) return notYet(`no resolver is ready on ${counted(late.length, 'node')}, such as ${late[0]}`);
  // kubeadm's pods are never the last to go.
  const needed = Math.max(awaited.length, kubeadms.status?.readyReplicas ? 1 : 0);
  return (resolvers.status?.numberAvailable ?? 0) >= needed ? done(undefined) : notYet('the resolvers are starting');
}

/**
 * Stops kubeadm's pods once ours answer. While they run, conntrack holds a game's long-lived socket to the one that it
 * first reached. Their Deployment stays, for `kubeadm upgrade` to update, which keeps its count of replicas.
 */
export function handOverToResolvers(api: KubeApi, waiting: Waiting): Promise<void> {
  const remedy = `Read their events: kubectl -n ${RESOLVERS.namespace} describe pods -l app=${RESOLVERS.name}`;
  return waitOnCluster('a DNS resolver on every node', { withinMs: 5 * MINUTE, remedy, ...waiting }, async () => {
    const look = await lookAtResolvers(api);
    if (look.done) await api.patch(Deployment, KUBEADM_DNS, { merge: { spec: { replicas: 0 } } });
    return look;
  });
}
