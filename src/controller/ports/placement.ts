import { NO_AGENT_TAINT } from '../../resources/agent.js';
import {
  matchesRequirement,
  matchesSelector,
  type Node,
  type NodeSelectorTerm,
  type PodSpec,
  PRESSURE_TAINTS,
  type Taint,
  type Toleration,
} from '../../resources/core/index.js';
import { isNodeOpen } from '../../resources/index.js';

/** What a pod demands of its node. */
export interface Placement {
  readonly nodeName?: string;
  readonly nodeSelector?: Record<string, string>;
  readonly terms?: readonly NodeSelectorTerm[];
  readonly tolerations?: readonly Toleration[];
  /** Nodes to leave out. No pod asks for this. */
  readonly except?: readonly string[];
}

export function placementOf({ nodeName, nodeSelector, affinity, tolerations }: PodSpec): Placement {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return { nodeName, nodeSelector, terms, tolerations };
}

export const SILENCE_TAINTS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

/** No toleration lets a new game onto the master, or a node that is silent, starved, cordoned, agentless or not wired. */
export const CLOSING_TAINTS = [
  ...SILENCE_TAINTS,
  ...Object.values(PRESSURE_TAINTS),
  NO_AGENT_TAINT,
  'node.kubernetes.io/unschedulable',
  'node.cloudprovider.kubernetes.io/uninitialized',
  'node-role.kubernetes.io/control-plane',
];

function tolerates(tolerations: readonly Toleration[] = [], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

function matchesTerm({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm, { metadata }: Node): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => matchesRequirement(requirement, metadata.labels)) &&
    matchFields.every((requirement) => matchesRequirement(requirement, { 'metadata.name': metadata.name }))
  );
}

/** The scheduler's own filters, less those for CPU and memory. */
export function canUse({ nodeName, nodeSelector, terms, tolerations, except }: Placement, node: Node): boolean {
  const taints = node.spec?.taints ?? [];
  return (
    isNodeOpen(node) &&
    !except?.includes(node.metadata.name) &&
    (!nodeName || nodeName === node.metadata.name) &&
    matchesSelector({ matchLabels: nodeSelector }, node.metadata.labels) &&
    (terms?.some((term) => matchesTerm(term, node)) ?? true) &&
    taints.every(
      (taint) =>
        taint.effect === 'PreferNoSchedule' || (!CLOSING_TAINTS.includes(taint.key) && tolerates(tolerations, taint)),
    )
  );
}
