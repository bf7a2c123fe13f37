// What a pod demands of its node's labels. The scheduler checks it, and so does a kubelet each time it starts.
import type { Node } from './node.js';
import type { NodeSelectorTerm, PodSpec } from './pod.js';
import { matchesRequirement, matchesSelector } from './selector.js';

export interface NodeAffinity {
  readonly nodeSelector?: Record<string, string>;
  readonly terms?: readonly NodeSelectorTerm[];
}

export const nodeAffinityOf = ({ nodeSelector, affinity }: PodSpec): NodeAffinity => ({
  nodeSelector,
  terms: affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
});

function matchesTerm({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm, { metadata }: Node): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => matchesRequirement(requirement, metadata.labels)) &&
    matchFields.every((requirement) => matchesRequirement(requirement, { 'metadata.name': metadata.name }))
  );
}

export const selectsNode = ({ nodeSelector, terms }: NodeAffinity, node: Node): boolean =>
  matchesSelector({ matchLabels: nodeSelector }, node.metadata.labels) &&
  (terms?.some((term) => matchesTerm(term, node)) ?? true);

export const selectedKeys = ({ nodeSelector = {}, terms = [] }: NodeAffinity): string[] => [
  ...Object.keys(nodeSelector),
  ...terms.flatMap(({ matchExpressions = [] }) => matchExpressions.map(({ key }) => key)),
];
