// What the Nodes alone say of a cluster, for a reader who does not ask AWS.
import { MINUTE } from '../base/clock.js';
import { isNodeReady, type Node } from '../resources/core/index.js';
import { isCordoned, isMasterNode, lacksAgent } from '../resources/index.js';
import { drainReasonOf, hasSpotNotice } from '../resources/node-drain.js';
import { pressureProblems } from './pressure.js';
import type { ScalerStatus } from './scaler.js';
import type { GroupReport, NodeReport, Problem } from './types.js';

// A new minion has no agent until it has pulled that image.
const FIRST_AGENT_MS = 5 * MINUTE;

/** Only EC2 knows whether a machine runs and whether it is outdated. A fenced minion has no Node. */
export function nodeReportOf(node: Node): NodeReport {
  const { name, labels = {} } = node.metadata;
  const addressOf = (wanted: string): string | null =>
    node.status?.addresses?.find(({ type }) => type === wanted)?.address ?? null;
  const ready = isNodeReady(node);
  return {
    id: name,
    role: isMasterNode(node) ? 'master' : 'minion',
    group: labels['kube-up.dev/group'] ?? null,
    state: 'running',
    instanceType: labels['node.kubernetes.io/instance-type'] ?? '',
    spot: labels['kube-up.dev/capacity-type'] === 'spot',
    zone: labels['topology.kubernetes.io/zone'] ?? null,
    privateIp: addressOf('InternalIP'),
    publicIp: addressOf('ExternalIP'),
    podCidr: node.spec?.podCIDR ?? null,
    ready,
    readiness: ready ? 'Ready' : 'NotReady',
    draining: drainReasonOf(node) !== undefined,
    fenced: false,
    outdated: [],
  };
}

/** The masters, then the minions by group and id. */
export function nodeReportsOf(nodes: readonly Node[]): NodeReport[] {
  const key = ({ role, group, id }: NodeReport): string => `${role} ${group ?? ''} ${id}`;
  return nodes.map(nodeReportOf).sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

/** The stored size of a fixed group is in AWS, so here it is the number of its minions that stay. */
export function groupReportsOf(nodes: readonly NodeReport[], scaler: ScalerStatus | undefined): GroupReport[] {
  const names = [...nodes.flatMap(({ group }) => group ?? []), ...(scaler?.groups ?? []).map(({ name }) => name)];
  return [...new Set(names)].sort().map((name) => {
    const scaled = scaler?.groups.find((group) => group.name === name);
    if (!scaled) return { name, size: nodes.filter(({ group, draining }) => group === name && !draining).length };
    const { min, max, needed, reason } = scaled;
    return { name, size: min, scaling: { min, max, needed, reason } };
  });
}

/** Under the codes that `status` gives them when it can ask AWS. The scaler's own drains are routine. */
export function nodeProblems(
  nodes: readonly Node[],
  scaler: ScalerStatus | undefined,
  now: number,
  remedy = 'Tell an operator, whose status also asks AWS and gives the remedy.',
): Problem[] {
  const own = nodes.flatMap((node): Problem[] => {
    const { id: subject, group, ready, draining } = nodeReportOf(node);
    if (!ready) return [{ code: 'node-not-ready', subject, message: `${subject} is not Ready.`, remedy }];
    const isOld = now - Date.parse(node.metadata.creationTimestamp ?? '') > FIRST_AGENT_MS;
    if (isOld && lacksAgent(node) && !isCordoned(node)) {
      return [{ code: 'agent-missing', subject, message: `${subject} has no agent, so it can take no game.`, remedy }];
    }
    if (scaler?.groups.some(({ name }) => name === group)) return [];
    if (hasSpotNotice(node)) {
      return [{ code: 'spot-interruption', subject, message: `AWS is about to take ${subject} back.`, remedy }];
    }
    const message = `${subject} is draining, and has not been removed yet.`;
    return draining ? [{ code: 'node-draining', subject, message, remedy }] : [];
  });
  return [...own, ...nodes.flatMap(pressureProblems)];
}
