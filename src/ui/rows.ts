// One object as the page shows it.
import { parsePortRange } from '../base/port-range.js';
import type { ClusterInfo } from '../reports/cluster-info.js';
import { endedReport } from '../reports/ended.js';
import { fleetReport } from '../reports/fleets.js';
import { nodeReportOf } from '../reports/from-nodes.js';
import { shortName } from '../reports/names.js';
import { freePorts } from '../reports/ports.js';
import { roomOn } from '../reports/room.js';
import { type FleetMember, serverReport } from '../reports/servers.js';
import { isNodeReady, type Node, type Pod, pressuresOn } from '../resources/core/index.js';
import {
  autoscalersFor,
  drainReasonOf,
  type EndedServer,
  type Fleet,
  type FleetAutoscaler,
  type GameServer,
  hasEnded,
  hasFailed,
  hasSpotNotice,
  isCordoned,
  lacksAgent,
} from '../resources/index.js';
import type { Badge, EndedRow, FleetRow, NodeRow, Phase, ServerRow } from './protocol.js';

const PHASE_OF_STATE: Readonly<Record<string, Phase>> = {
  Allocated: 'allocated',
  Reserved: 'reserved',
  Ready: 'ready',
};

const FLEET_BADGES: Readonly<Record<FleetRow['state'], Badge>> = {
  ready: { text: 'Ready', tone: 'good' },
  scaling: { text: 'Scaling', tone: 'busy' },
  updating: { text: 'Updating', tone: 'busy' },
  stuck: { text: 'Stuck', tone: 'bad' },
};

export const pairsOf = (labels: Readonly<Record<string, string>> = {}): string[] =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`);

function phaseOf(server: GameServer): Phase {
  if (hasFailed(server)) return 'failed';
  return hasEnded(server) ? 'stopping' : (PHASE_OF_STATE[server.status.state ?? ''] ?? 'starting');
}

export function serverRow(member: FleetMember): ServerRow {
  const { metadata } = member.server;
  const labels = pairsOf(metadata.labels);
  return { ...serverReport(member), key: shortName(metadata), phase: phaseOf(member.server), labels };
}

export function endedRow(record: EndedServer): EndedRow {
  const { log, noLog, container, ...report } = endedReport(record);
  return { ...report, key: shortName(record.metadata) };
}

/** The gravest thing that can be said of it. */
function nodeBadge(node: Node): Badge {
  if (!isNodeReady(node)) return { text: 'Not Ready', tone: 'bad' };
  if (hasSpotNotice(node)) return { text: 'Spot notice', tone: 'bad' };
  if (pressuresOn(node).length > 0) return { text: 'Pressure', tone: 'bad' };
  if (drainReasonOf(node)) return { text: 'Draining', tone: 'busy' };
  if (isCordoned(node)) return { text: 'Cordoned', tone: 'busy' };
  return lacksAgent(node) ? { text: 'No agent', tone: 'busy' } : { text: 'Ready', tone: 'good' };
}

type Ports = Pick<ClusterInfo, 'portRange' | 'reservedPorts'>;

function portsOn(
  node: Node,
  pods: readonly Pod[],
  { portRange, reservedPorts }: Ports,
): { free: number; allocatable: number } {
  const range = parsePortRange(portRange);
  const free = freePorts(node, pods, range, reservedPorts.map(parsePortRange));
  return { free, allocatable: range.max - range.min + 1 };
}

/** `pods` are all that it has, or nothing if they are not all known. */
export function nodeRow(node: Node, pods: readonly Pod[] | undefined, ports: Ports | undefined): NodeRow {
  const { id: key, role, group, instanceType, spot, zone, publicIp, privateIp } = nodeReportOf(node);
  const room = pods && { ...roomOn(node, pods), ports: ports && role === 'minion' ? portsOn(node, pods, ports) : null };
  const address = publicIp ?? privateIp;
  return { key, role, group, instanceType, spot, zone, address, badge: nodeBadge(node), room: room ?? null };
}

function describeAutoscaler({ spec: { policy }, status }: FleetAutoscaler): string {
  const { buffer } = policy;
  const rule =
    policy.type === 'Buffer' && buffer
      ? `keeps ${buffer.bufferSize} Ready, up to ${buffer.maxReplicas} servers`
      : `follows a ${status?.lastAppliedPolicy ?? policy.type} policy`;
  const limit = status?.limitReached ? ' It is at its limit.' : '';
  return `Its autoscaler ${rule}.${status?.ableToScale === false ? ' It cannot scale.' : limit}`;
}

export function fleetRow(fleet: Fleet, autoscalers: readonly FleetAutoscaler[]): FleetRow {
  const report = fleetReport(fleet);
  return {
    ...report,
    key: shortName(fleet.metadata),
    badge: FLEET_BADGES[report.state],
    servers: fleet.status?.replicas ?? 0,
    autoscaler: autoscalersFor(fleet.metadata, autoscalers).map(describeAutoscaler).join(' ') || null,
  };
}
