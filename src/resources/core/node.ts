import type { Kind, KubeObject } from '../../base/kube-object.js';
import { type Condition, hasCondition } from './condition.js';

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface NodeAddress {
  type: string;
  address: string;
}

export interface Node extends KubeObject {
  spec?: {
    unschedulable?: boolean;
    taints?: Taint[];
    podCIDR?: string;
    podCIDRs?: string[];
    providerID?: string;
  };
  status?: {
    addresses?: NodeAddress[];
    conditions?: Condition[];
    capacity?: Record<string, string>;
    allocatable?: Record<string, string>;
    nodeInfo?: { kubeletVersion?: string; architecture?: string; bootID?: string };
  };
}

export const Node: Kind<Node> = { apiVersion: 'v1', kind: 'Node', plural: 'nodes', namespaced: false };

export const isNodeReady = (node: Node): boolean => hasCondition(node, 'Ready');

/** The conditions under which a kubelet may evict pods, each with the taint that Kubernetes then puts on the node. */
export const PRESSURE_TAINTS = {
  MemoryPressure: 'node.kubernetes.io/memory-pressure',
  DiskPressure: 'node.kubernetes.io/disk-pressure',
  PIDPressure: 'node.kubernetes.io/pid-pressure',
} as const;

/** The types of those conditions that are True, such as `MemoryPressure`. */
export const pressuresOn = (node: Node): string[] =>
  Object.keys(PRESSURE_TAINTS).filter((type) => hasCondition(node, type));
