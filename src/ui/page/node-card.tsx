import { Component, type VNode } from 'preact';
import type { NodeRow, ServerRow, Share } from '../protocol.js';
import { figure } from './format.js';
import { Tag } from './parts.js';

/** The key of the card for servers that are on no Node. No Node can have this name. */
export const UNPLACED = '-';

const GIB = 2 ** 30;

interface NodeCardProps {
  readonly node: NodeRow | undefined;
  readonly servers: readonly ServerRow[];
  /** Whether Tab stops here. */
  readonly isStop: boolean;
}

/** Drawn again only if the node or one of its servers has changed. */
export class NodeCard extends Component<NodeCardProps> {
  override shouldComponentUpdate({ node, servers, isStop }: NodeCardProps): boolean {
    const old = this.props;
    const isSame = servers.length === old.servers.length && servers.every((server, n) => server === old.servers[n]);
    return !isSame || node !== old.node || isStop !== old.isStop;
  }

  render({ node, servers, isStop }: NodeCardProps): VNode {
    const { ports, cpuMillis, memoryBytes } = node?.room ?? {};
    const about = node && [node.group ?? node.role, node.instanceType, node.spot && 'spot', node.zone];
    return (
      <div class={`node ${node?.badge.tone ?? 'unplaced'}`} data-card={node?.key ?? UNPLACED}>
        <div class="line">
          <span class="name" role={node ? 'button' : 'note'} tabIndex={isStop ? 0 : -1} data-node={node?.key}>
            {node?.key ?? 'On no node'}
          </span>
          {node && node.badge.tone !== 'good' && <Tag badge={node.badge} />}
        </div>
        <p class="about">{about ? about.filter(Boolean).join(' · ') : 'Waiting for one, or outside the cluster'}</p>
        <div class="cells">
          {servers.map(({ key, phase, state }) => (
            <i key={key} class={`mark ${phase}`} role="button" tabIndex={-1} aria-label={`${key}: ${state}`} data-server={key} />
          ))}
          {servers.length === 0 && <p>{node?.role === 'master' ? 'Runs the control plane' : 'No servers'}</p>}
        </div>
        {cpuMillis && memoryBytes && (
          <div class="meters">
            {ports && <Meter unit="ports" share={ports} per={1} />}
            <Meter unit="CPU" share={cpuMillis} per={1000} />
            <Meter unit="GiB" share={memoryBytes} per={GIB} />
          </div>
        )}
      </div>
    );
  }
}

function Meter({ unit, share: { free, allocatable }, per }: { unit: string; share: Share; per: number }): VNode {
  const used = 1 - free / Math.max(1, allocatable);
  return (
    <div class="meter" title={`${figure(free / per)} of ${figure(allocatable / per)} ${unit} free`}>
      <div class="track">
        <i style={{ width: `${100 * used}%` }} />
      </div>
      <b>{figure(free / per)}</b> {unit}
      <span> free</span>
    </div>
  );
}
