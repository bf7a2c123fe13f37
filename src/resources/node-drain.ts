// What a Node's annotations say about its leaving.
import { AGENT_ANNOTATIONS } from './agent.js';
import type { Node } from './core/index.js';
import { isCordoned, isNodeOpen } from './node-states.js';

// Tells our cordon from a person's, so that a later command can finish the removal or take the node back.
export const DRAINING = 'kube-up.dev/draining';
export const DRAIN_REASON = 'kube-up.dev/drain-reason';

export type DrainReason = 'shrink' | 'idle' | 'spot' | 'broken' | 'outdated';

/** Nothing, unless the node is draining. The first release drained only for size, and wrote no reason. */
export function drainReasonOf(node: Node): DrainReason | undefined {
  const { [DRAINING]: since, [DRAIN_REASON]: reason = 'shrink' } = node.metadata.annotations ?? {};
  return isCordoned(node) && since ? (reason as DrainReason) : undefined;
}

export const hasSpotNotice = (node: Node | undefined): boolean =>
  Boolean(node?.metadata.annotations?.[AGENT_ANNOTATIONS.spotInterruption]);

/** Whether the node is closed only because it is not needed, or is being renewed. It would wait for another match. */
export const isInNoHurry = (node: Node): boolean =>
  (drainReasonOf(node) === 'idle' || drainReasonOf(node) === 'outdated') &&
  !hasSpotNotice(node) &&
  isNodeOpen({ ...node, spec: { ...node.spec, unschedulable: false } });

export const isBeingRenewed = (node: Node | undefined): boolean =>
  node !== undefined && drainReasonOf(node) === 'outdated' && isInNoHurry(node);
