import { NO_AGENT_TAINT } from './agent.js';
import { isNodeReady, type Node, pressuresOn } from './core/index.js';
import { LABELS } from './names.js';

export const isMasterNode = ({ metadata }: Node): boolean => metadata.labels?.[LABELS.nodeRole] === 'master';
export const isMinionNode = ({ metadata }: Node): boolean => metadata.labels?.[LABELS.nodeRole] === 'minion';
export const MASTER_NODES = { labelSelector: `${LABELS.nodeRole}=master` };

export const isCordoned = (node: Node): boolean => node.spec?.unschedulable === true;

export const lacksAgent = (node: Node): boolean =>
  node.spec?.taints?.some(({ key }) => key === NO_AGENT_TAINT) ?? false;

/** Whether new servers and new matches may go to this node. */
export const isNodeOpen = (node: Node): boolean =>
  isNodeReady(node) && !isCordoned(node) && !lacksAgent(node) && pressuresOn(node).length === 0;

export const nodeHasAddress = (node: Node, address: string | undefined): boolean =>
  node.status?.addresses?.some((entry) => entry.address === address) ?? false;
