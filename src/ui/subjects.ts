// What the page says of the one server, node or fleet that is open.
import { formatDuration } from '../base/duration.js';
import { shellQuote } from '../base/text.js';
import { keyOf, type Ref, refOf } from '../kube/index.js';
import { endedReport, newestFirst } from '../reports/ended.js';
import { shortName } from '../reports/names.js';
import type { EndedServerReport } from '../reports/types.js';
import { Node, Pod, type PodSpec, pressuresOn } from '../resources/core/index.js';
import {
  autoscalersFor,
  CONTROLLER_NAME,
  drainReasonOf,
  Fleet,
  GameServer,
  hasFailed,
  isMatch,
  lastAllocated,
  ownerOf,
  SYSTEM_NAMESPACE,
} from '../resources/index.js';
import type { Hints } from './hints.js';
import type { Overview } from './overview.js';
import type { Action, Badge, Description, Fact, Phase, Share, Subject } from './protocol.js';
import { fleetRow, pairsOf } from './rows.js';

export interface Found {
  readonly description: Description;
  /** Whose events to show. */
  readonly events?: Ref & { readonly kinds: readonly string[] };
  readonly log?: {
    readonly title: string;
    readonly pod?: Pod;
    readonly container?: string;
    /** The end of it, if that was kept. */
    readonly kept?: string | null;
    /** Why there is none to follow. */
    readonly lack: string;
  };
}

const READING = 'Reading…';
const SERVER_KINDS = [GameServer.kind, Pod.kind];

const TONES: Readonly<Record<Phase, Badge['tone']>> = {
  allocated: 'good',
  reserved: 'good',
  ready: 'good',
  starting: 'busy',
  failed: 'bad',
  stopping: 'plain',
};

const OUTCOMES: Readonly<Record<EndedServerReport['outcome'], Badge>> = {
  failed: { text: 'Ended: failed', tone: 'bad' },
  finished: { text: 'Ended: finished', tone: 'plain' },
  removed: { text: 'Ended: removed', tone: 'plain' },
};

type Value = string | number | null | undefined;

const fact = (name: string, value: Value, more?: Partial<Fact>): Fact[] =>
  value === null || value === undefined || value === '' ? [] : [{ name, value: `${value}`, ...more }];

const timeFact = (name: string, value: Value): Fact[] => fact(name, value, { isTime: true });

function whereabouts({ namespace, fleet, node }: Pick<EndedServerReport, 'namespace' | 'fleet' | 'node'>): Fact[] {
  const fleetKey = fleet && shortName({ namespace, name: fleet });
  return [
    ...fact('Fleet', fleetKey, { link: { kind: 'fleet', key: fleetKey ?? '' } }),
    ...fact('Node', node, { link: { kind: 'node', key: node ?? '' } }),
  ];
}

const imagesOf = ({ containers }: Pick<PodSpec, 'containers'>): string =>
  containers.map(({ image }) => image).join(', ');

function actionsOf(hints: Hints, ...entries: ([what: string, ...words: string[]] | false)[]): Action[] {
  return entries
    .filter((entry) => entry !== false)
    .map(([what, ...words]) => ({ what, command: hints.command(words.map(shellQuote).join(' ')) }));
}

export function find(overview: Overview, { kind, key }: Subject): Found {
  const { servers, ended, endedByName, nodes, fleets } = overview.watches;
  const { hints } = overview.options;
  const stored = keyOf({ namespace: 'default', ...refOf(key) });
  const described = (): Found | undefined => {
    if (kind === 'node') {
      const node = nodes.get(key);
      return node && ofNode(node, overview);
    }
    if (kind === 'fleet') {
      const fleet = fleets.get(stored);
      return fleet && ofFleet(fleet, overview);
    }
    const records = kind === 'server' ? endedByName.get(key) : [ended.get(stored) ?? []].flat();
    const [record] = records.map(endedReport).sort(newestFirst);
    const server = kind === 'server' ? servers.get(stored) : undefined;
    if (server)
      return ofServer(server, record?.createdAt === server.metadata.creationTimestamp ? record : undefined, overview);
    return record && ofEnded(record, hints);
  };
  const message = 'This cluster has nothing of that name, or it has gone and left no record.';
  const badge: Badge = { text: 'Not found', tone: 'plain' };
  return described() ?? { description: { title: key, badge, message, facts: [], labels: [], actions: [] } };
}

function ofServer(server: GameServer, record: EndedServerReport | undefined, overview: Overview): Found {
  const { metadata, spec, status } = server;
  const row = overview.server(server);
  const { key, address, ports } = row;
  const { pods } = overview.watches;
  const pod = pods.get(keyOf(metadata));
  const addresses = address ? ports.map(({ port }) => `${address}:${port}`) : [];
  const description = {
    title: key,
    badge: { text: row.state, tone: TONES[row.phase] },
    message: row.message,
    facts: [
      ...fact('Address', addresses.join(', ') || address),
      ...whereabouts(row),
      ...fact('Image', imagesOf(spec.template.spec)),
      ...fact('Exit code', record?.exitCode),
      ...timeFact('Created', metadata.creationTimestamp),
      ...timeFact('Allocated', lastAllocated(server)),
      ...timeFact('Reserved until', status.reservedUntil),
      ...fact('Players', status.players && `${status.players.count} of ${status.players.capacity}`),
      ...Object.entries(status.counters ?? {}).flatMap(([name, { count, capacity }]) =>
        fact(`Counter ${name}`, `${count} of ${capacity}`),
      ),
      ...Object.entries(status.lists ?? {}).flatMap(([name, { values, capacity }]) =>
        fact(`List ${name}`, `${values.length} of ${capacity}`),
      ),
    ],
    labels: row.labels,
    actions: actionsOf(
      overview.options.hints,
      ['Follow its log', 'logs', key, '--follow'],
      addresses[0] !== undefined && !hasFailed(server) && ['Send it a packet', 'send', addresses[0], 'hello'],
      isMatch(server) ? ['End its match, and delete it', 'delete', key, '--force'] : ['Delete it', 'delete', key],
    ),
  };
  const own = pod && ownerOf(pod, GameServer.kind)?.uid === metadata.uid ? pod : undefined;
  const log = {
    title: 'Log',
    pod: own,
    container: spec.container,
    kept: record?.log,
    lack: pods.hasSynced ? 'It has no pod.' : READING,
  };
  return { description, events: { ...metadata, kinds: SERVER_KINDS }, log };
}

function ofEnded(record: EndedServerReport, hints: Hints): Found {
  const title = shortName(record);
  const description = {
    title,
    badge: OUTCOMES[record.outcome],
    message: record.message,
    facts: [
      ...fact('Cause', record.reason),
      ...fact('Exit code', record.exitCode),
      ...fact('Last state', record.lastState),
      ...whereabouts(record),
      ...timeFact('Created', record.createdAt),
      ...timeFact('Ended', record.endedAt),
      ...fact('Lived', formatDuration(Date.parse(record.endedAt) - Date.parse(record.createdAt))),
    ],
    labels: [],
    actions: actionsOf(hints, ['Print the end of its log', 'logs', title]),
  };
  const log = { title: 'Log', kept: record.log, lack: record.noLog ?? 'It printed nothing.' };
  return { description, events: { ...record, kinds: SERVER_KINDS }, log };
}

function ofNode(node: Node, overview: Overview): Found {
  const { metadata, spec, status } = node;
  const { key, role, group, instanceType, spot, zone, badge, room } = overview.node(node);
  const free = (name: string, share: Share | null | undefined, per: number, unit = ''): Fact[] => {
    const amount = (value: number): number => Number((value / per).toFixed(2));
    return fact(name, share && `${amount(share.free)} of ${amount(share.allocatable)}${unit}`);
  };
  const description = {
    title: key,
    badge,
    message: null,
    facts: [
      ...fact('Role', group ? `${role}, in the group ${group}` : role),
      ...fact('Machine', [instanceType, spot && 'spot', zone].filter(Boolean).join(', ')),
      ...fact(
        'Addresses',
        status?.addresses?.flatMap(({ type, address }) => (type.endsWith('IP') ? address : [])).join(', '),
      ),
      ...free('Free ports', room?.ports, 1),
      ...free('Free CPU', room?.cpuMillis, 1000),
      ...free('Free memory', room?.memoryBytes, 2 ** 30, ' GiB'),
      ...fact('Pressure', pressuresOn(node).join(', ')),
      ...fact('Reason for the drain', drainReasonOf(node)),
      ...fact('Taints', spec?.taints?.map(({ key, effect }) => `${key}:${effect}`).join(', ')),
      ...fact('Kubelet', status?.nodeInfo?.kubeletVersion),
      ...timeFact('Joined', metadata.creationTimestamp),
    ],
    labels: pairsOf(metadata.labels),
    actions: actionsOf(
      overview.options.hints,
      ["Print the machine's console", 'logs', key],
      role === 'minion' && ['Remove it after its last match', 'shrink', '--node', key],
      ['Put a new machine in its place', 'replace', key],
    ),
  };
  const [program, prefix] = role === 'master' ? ['controller', `${CONTROLLER_NAME}-`] : ['agent', `agent-${key}-`];
  const { pods, podsByNode, namespace } = overview.watches;
  const pod = podsByNode
    .get(key)
    .findLast(({ metadata }) => metadata.namespace === SYSTEM_NAMESPACE && metadata.name.startsWith(prefix));
  const absence = namespace ? `It is not in the namespace ${namespace}.` : `No ${program} runs on this node.`;
  const lack = pods.hasSynced ? absence : READING;
  return { description, events: { name: key, kinds: [Node.kind] }, log: { title: `The ${program}'s log`, pod, lack } };
}

function ofFleet(fleet: Fleet, { watches, options }: Overview): Found {
  const { metadata, spec } = fleet;
  const autoscalers = autoscalersFor(metadata, [...watches.autoscalers.values()]);
  const { key, badge, message, size, ready, matches, servers, updated, autoscaler } = fleetRow(fleet, autoscalers);
  const sets = [...watches.sets.values()].filter((set) => ownerOf(set, Fleet.kind)?.uid === metadata.uid);
  const description = {
    title: key,
    badge,
    message,
    facts: [
      ...fact('Size', size),
      ...fact('Matches', matches),
      ...fact('Ready', ready),
      ...fact('Rollout', `${updated} of ${servers} updated, by ${spec.strategy.type}`),
      ...sets.flatMap((set) =>
        fact(
          `Set ${set.metadata.name}`,
          `${set.status?.replicas ?? 0} of ${imagesOf(set.spec.template.spec.template.spec)}`,
        ),
      ),
      ...fact('Scheduling', spec.scheduling),
      ...fact('Autoscaler', autoscaler),
      ...autoscalers.flatMap(({ status }) => timeFact('Last scaled', status?.lastScaleTime)),
    ],
    labels: pairsOf(metadata.labels),
    actions: actionsOf(
      options.hints,
      ['Take a server for a match', 'allocate', key],
      autoscalers.length === 0 && ['Change its size', 'scale', key, 'SIZE'],
      ['Roll out a changed manifest', 'apply', '-f', 'FILE', '--wait'],
      ["Print its servers' logs", 'logs', key],
      ['Delete it', 'delete', key],
    ),
  };
  return { description, events: { ...metadata, kinds: [Fleet.kind] } };
}
