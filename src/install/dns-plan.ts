// kubeadm's two CoreDNS pods land on the master, and stop with it. We run one on every node in their place, and each
// node asks its own. These are the decisions; dns.ts reads and writes.
import { isIP } from 'node:net';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { parseKubeconfig } from '../kube/index.js';
import {
  type ConfigMap,
  type Container,
  type EnvVar,
  isNodeReady,
  type Node,
  type Pod,
  type PodTemplate,
} from '../resources/core/index.js';
import { LABELS } from '../resources/index.js';
import { addressesIn, type EndpointSlice } from './endpoints.js';

export const KUBEADM_DNS = { namespace: 'kube-system', name: 'coredns' };
export const DNS_SERVICE = { namespace: 'kube-system', name: 'kube-dns' };
export const CLUSTER_INFO = { namespace: 'kube-public', name: 'cluster-info' };
export const API_ENDPOINTS = { namespace: 'default', name: 'kubernetes' };
export const RESOLVERS = { namespace: 'kube-system', name: 'kube-up-dns' };
/** On a Node that had no place for one more pod. It keeps a resolver away until an `up` finds a place. */
export const NO_ROOM = 'kube-up.dev/no-room-for-dns';

// A new agent may be about to take a place too, and the scheduler may fill another.
const PODS_OF_MARGIN = 2;

export interface DaemonSet extends KubeObject {
  spec: { template: PodTemplate; [field: string]: unknown };
  status?: { numberAvailable?: number };
}

export const DaemonSet: Kind<DaemonSet> = {
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  plural: 'daemonsets',
  namespaced: true,
};

export interface ApiAddress {
  readonly host: string;
  readonly port: string;
}

/** The only master's address. `cluster-info` may instead name each node's balancer, which no pod can reach. */
export function onlyApiAddress(
  clusterInfo: ConfigMap | undefined,
  slice: EndpointSlice | undefined,
): ApiAddress | undefined {
  const kubeconfig = clusterInfo?.data?.kubeconfig;
  const named = kubeconfig ? new URL(parseKubeconfig(kubeconfig).server) : undefined;
  if (named && isIP(named.hostname)) return { host: named.hostname, port: named.port };
  const [host, ...others] = addressesIn(slice);
  const port = slice?.ports?.[0]?.port;
  return host && port && others.length === 0 ? { host, port: `${port}` } : undefined;
}

/**
 * A resolver starts beside kube-proxy. If it dials the API's Service before that has a rule, it hangs for a while, and
 * other nodes answer for it. With several masters that is the price of depending on none.
 */
function straightToApi(address: ApiAddress | undefined): EnvVar[] {
  if (!address) return [];
  return [
    { name: 'KUBERNETES_SERVICE_HOST', value: address.host },
    { name: 'KUBERNETES_SERVICE_PORT', value: address.port },
  ];
}

function asResolver({ env = [], ...container }: Container, ours: readonly EnvVar[]): Container {
  return {
    ...container,
    env: [...env, ...ours.filter(({ name }) => !env.some((theirs) => theirs.name === name))],
    // A critical pod takes what it requests from matches, so it requests as good as nothing.
    resources: { requests: { memory: '1' }, limits: { memory: container.resources?.limits?.memory ?? '170Mi' } },
    readinessProbe: container.readinessProbe && {
      ...container.readinessProbe,
      periodSeconds: 1,
      timeoutSeconds: 5,
      failureThreshold: 10,
    },
    // It goes on answering until kube-proxy has turned to other nodes, whatever the Corefile says.
    lifecycle: { preStop: { sleep: { seconds: 5 } } },
  };
}

/** The pods are kubeadm's own, so they keep the cluster's image, Corefile and account. */
export function dnsObjects(
  { metadata, spec }: PodTemplate,
  apiAddress: ApiAddress | undefined,
): KubeObject[] {
  const matchLabels = { app: RESOLVERS.name };
  const hasRoom = { matchExpressions: [{ key: NO_ROOM, operator: 'DoesNotExist' }] };
  const resolvers: DaemonSet = {
    apiVersion: DaemonSet.apiVersion,
    kind: DaemonSet.kind,
    metadata: RESOLVERS,
    spec: {
      selector: { matchLabels },
      // Time for kube-proxy to start using a resolver, before we count on it.
      minReadySeconds: 2,
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '25%' } },
      template: {
        // An API server of 1.33 adds `creationTimestamp: null`, and during an upgrade either version may answer.
        metadata: { labels: { ...metadata?.labels, ...matchLabels }, annotations: metadata?.annotations },
        spec: {
          ...spec,
          containers: spec.containers.map((container) => asResolver(container, straightToApi(apiAddress))),
          // The kubelet never evicts this class, and admits it under pressure.
          priorityClassName: 'system-node-critical',
          tolerations: [{ operator: 'Exists' }],
          nodeSelector: undefined,
          affinity: {
            nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [hasRoom] } },
          },
        },
      },
    },
  };
  // A preference, so that a node whose own resolver is not ready asks the others.
  const nearest = { trafficDistribution: 'PreferSameNode' };
  const service = { apiVersion: 'v1', kind: 'Service', metadata: DNS_SERVICE, spec: nearest };
  return [service, resolvers];
}

export const isMarkedFull = ({ metadata }: Node): boolean => metadata.labels?.[NO_ROOM] !== undefined;

/** Whether a resolver could only get onto this node by preempting one of its pods, which may be a match. */
export const isFull = ({ status }: Node, pods: readonly Pod[]): boolean =>
  pods.length + PODS_OF_MARGIN >= Number(status?.allocatable?.pods ?? Infinity);

/** The nodes whose resolvers `up` waits for. Those that are still joining get theirs as they join. */
export const isInService = (node: Node): boolean =>
  isNodeReady(node) && node.metadata.labels?.[LABELS.nodeRole] !== undefined && !isMarkedFull(node);
