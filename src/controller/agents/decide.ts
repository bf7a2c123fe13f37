import { AGENT_ANNOTATIONS } from '../../resources/agent.js';
import { hasFinished, type Node, type Pod } from '../../resources/core/index.js';
import { isCordoned, isMinionNode } from '../../resources/index.js';
import { REVISION_LABEL } from './agent-pod.js';

export interface NodeAgents {
  readonly node: Node;
  readonly agents: readonly Pod[];
  readonly hasGames: boolean;
  /** The one that should take new pods. */
  readonly revision: string;
}

export type AgentStep =
  | { readonly do: 'nothing' | 'announce' | 'create' }
  | { readonly do: 'resize' | 'delete'; readonly pod: Pod }
  /** Ends a running agent, so the node's emptiness must first be confirmed. */
  | { readonly do: 'deleteIfEmpty'; readonly pod: Pod };

/** The next write for one node. An outgoing agent knows best what it still serves, so it is left to exit by itself. */
export function decideAgentStep({ node, agents, hasGames, revision }: NodeAgents): AgentStep {
  if (!isMinionNode(node) || node.metadata.deletionTimestamp) return { do: 'nothing' };
  const staying = agents.filter(({ metadata }) => !metadata.deletionTimestamp);
  const finished = staying.find(hasFinished);
  if (finished) return { do: 'delete', pod: finished };

  // No drain may evict an agent, so this is what lets one end.
  if (isCordoned(node) && !hasGames) return staying[0] ? { do: 'deleteIfEmpty', pod: staying[0] } : { do: 'nothing' };

  if (node.metadata.annotations?.[AGENT_ANNOTATIONS.wanted] !== revision) return { do: 'announce' };
  const current = agents.find(({ metadata }) => metadata.labels?.[REVISION_LABEL] === revision);
  if (!current) return { do: 'create' };

  // One that never started, as on a wrong image, serves nothing and will never exit.
  const stillborn = staying.find((pod) => pod !== current && (pod.status?.phase ?? 'Pending') === 'Pending');
  if (stillborn) return { do: 'delete', pod: stillborn };

  const isUnsized = current.spec.containers[0]?.resources?.requests?.cpu === undefined;
  const isRunning = current.status?.phase === 'Running' && staying.includes(current);
  return isRunning && isUnsized ? { do: 'resize', pod: current } : { do: 'nothing' };
}
