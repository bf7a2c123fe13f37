import { NO_AGENT_TAINT } from './agent.js';
import {
  type Node,
  type NodeAffinity,
  nodeAffinityOf,
  type PodSpec,
  PRESSURE_TAINTS,
  selectsNode,
  type Taint,
  type Toleration,
} from './core/index.js';
import { isNodeOpen } from './node-states.js';

/** What a pod demands of its node. */
export interface Placement extends NodeAffinity {
  readonly nodeName?: string;
  readonly tolerations?: readonly Toleration[];
  /** Nodes to leave out. No pod asks for this. */
  readonly except?: readonly string[];
}

export function placementOf(pod: PodSpec): Placement {
  return { nodeName: pod.nodeName, ...nodeAffinityOf(pod), tolerations: pod.tolerations };
}

export const SILENCE_TAINTS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

/** A kubelet registers with it, and it stays until the Node is admitted. */
export const UNINITIALIZED_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
export const MASTER_TAINT = 'node-role.kubernetes.io/control-plane';

/** No toleration lets a new game onto the master, or a node that is silent, starved, cordoned, agentless or not wired. */
export const CLOSING_TAINTS = [
  ...SILENCE_TAINTS,
  ...Object.values(PRESSURE_TAINTS),
  NO_AGENT_TAINT,
  'node.kubernetes.io/unschedulable',
  UNINITIALIZED_TAINT,
  MASTER_TAINT,
];

function tolerates(tolerations: readonly Toleration[] = [], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

/** The scheduler's own filters, less those for CPU and memory. */
export function canUse(placement: Placement, node: Node): boolean {
  const { nodeName, tolerations, except } = placement;
  const taints = node.spec?.taints ?? [];
  return (
    isNodeOpen(node) &&
    !except?.includes(node.metadata.name) &&
    (!nodeName || nodeName === node.metadata.name) &&
    selectsNode(placement, node) &&
    taints.every(
      (taint) =>
        taint.effect === 'PreferNoSchedule' || (!CLOSING_TAINTS.includes(taint.key) && tolerates(tolerations, taint)),
    )
  );
}
