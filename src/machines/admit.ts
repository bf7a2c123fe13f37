// What a cloud controller would do for a new Node. Until it is done the kubelet's own taint keeps pods away.
import { isDeepStrictEqual } from 'node:util';
import type { Instance } from '../aws/index.js';
import type { Settings } from '../config/index.js';
import type { KubeApi } from '../kube/index.js';
import { AGENT_ANNOTATIONS } from '../resources/agent.js';
import {
  Node,
  type NodeAddress,
  nodeAffinityOf,
  selectedKeys,
  selectsNode,
  type Taint,
} from '../resources/core/index.js';
import { type GameServer, hasEnded, isMatch, isReplaceable, LABELS } from '../resources/index.js';
import { MASTER_TAINT, UNINITIALIZED_TAINT as UNINITIALIZED } from '../resources/placement.js';
import { annotationsOf, serversOn } from './drain.js';
import type { Wanted } from './plan-inputs.js';
import { groupOf, isMaster, type Role, slotOf } from './tags.js';
import { podRangeOf } from './wire-routes.js';
import { zoneOf } from './zones.js';

/** What a machine's Node should say. */
export interface NodeSetUp {
  readonly providerId: string;
  readonly podCidr: string;
  readonly addresses: readonly NodeAddress[];
  readonly labels: Readonly<Record<string, string>>;
  readonly groupLabels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
  /** Those on the Node. While they are unknown, an admitted Node keeps the labels that it has. */
  readonly servers?: readonly GameServer[];
}

export const ZONE_LABEL = 'topology.kubernetes.io/zone';
// The group's labels and taints that we set, so that one dropped from the group goes and a person's own stays.
const GROUP_LABELS = 'kube-up.dev/group-labels';
const GROUP_TAINTS = 'kube-up.dev/group-taints';

const taintName = ({ key, effect }: Taint): string => `${key}:${effect}`;
const namesIn = (node: Node, annotation: string): string[] =>
  node.metadata.annotations?.[annotation]?.split(',').filter(Boolean) ?? [];

export const isAdmitted = ({ spec }: Node): boolean =>
  spec?.providerID !== undefined && !spec.taints?.some(({ key }) => key === UNINITIALIZED);

/** The annotation outlasts the agent that wrote it. */
export const hasHadAgent = (node: Node): boolean => Boolean(node.metadata.annotations?.[AGENT_ANNOTATIONS.serving]);

export function labelsFor(
  { region = '', zone: first = '' }: Settings,
  { role, group, type, spot, zone = first }: Pick<Instance, 'type' | 'spot' | 'zone'> & { role: Role; group?: string },
): Record<string, string> {
  return {
    [LABELS.nodeRole]: role,
    ...(group && { 'kube-up.dev/group': group }),
    'kube-up.dev/capacity-type': spot ? 'spot' : 'on-demand',
    'node.kubernetes.io/instance-type': type,
    'topology.kubernetes.io/region': region,
    [ZONE_LABEL]: zone,
  };
}

export function nodeSetUpOf(
  instance: Instance,
  { settings, masterPublicIps }: Pick<Wanted, 'settings' | 'masterPublicIps'>,
): NodeSetUp {
  const group = groupOf(instance);
  const { labels: groupLabels = {}, taints = [] } = settings.groups.find(({ name }) => name === group) ?? {};
  const publicIp = (isMaster(instance) ? masterPublicIps?.[slotOf(instance)] : undefined) ?? instance.publicIp;
  return {
    providerId: `aws:///${zoneOf(instance, settings)}/${instance.id}`,
    podCidr: podRangeOf(instance, settings) ?? '',
    addresses: [
      { type: 'InternalIP', address: instance.privateIp ?? '' },
      ...(publicIp ? [{ type: 'ExternalIP', address: publicIp }] : []),
      { type: 'Hostname', address: instance.id },
    ],
    labels: labelsFor(settings, { ...instance, group, role: isMaster(instance) ? 'master' : 'minion' }),
    groupLabels,
    taints,
  };
}

function wantedLabels(node: Node, { labels, groupLabels }: NodeSetUp): Record<string, string> {
  const former = namesIn(node, GROUP_LABELS);
  const others = Object.entries(node.metadata.labels ?? {}).filter(([key]) => !former.includes(key));
  return { ...Object.fromEntries(others), ...groupLabels, ...labels };
}

export const changesLabels = (node: Node, setUp: NodeSetUp): boolean =>
  !isDeepStrictEqual(node.metadata.labels, wantedLabels(node, setUp));

/**
 * The labels that must not change yet. A kubelet that starts again ends each pod that no longer selects its node. The
 * controller moves an idle server of a fleet, so only the others hold a label.
 */
export function heldLabels(node: Node, setUp: NodeSetUp): string[] {
  if (!isAdmitted(node)) return [];
  const [before = {}, labels] = [node.metadata.labels, wantedLabels(node, setUp)];
  const changing = Object.keys({ ...before, ...labels }).filter((key) => before[key] !== labels[key]);
  const games = setUp.servers
    ?.filter((server) => isMatch(server) || (!hasEnded(server) && !isReplaceable(server)))
    .map(({ spec }) => nodeAffinityOf(spec.template.spec));
  if (!games) return changing;
  // Keeping one label can lose a game that selects a mix of old and new ones, so then all that they select stay.
  const isLost = games.some((game) => !selectsNode(game, { metadata: { ...node.metadata, labels } }));
  return isLost ? changing.filter((key) => games.flatMap(selectedKeys).includes(key)) : [];
}

/** A new NoExecute taint would evict the matches, so a Node that is already in service keeps the one it has, or none. */
function groupTaintsFor({ spec: { taints: present = [] } = {} }: Node, { taints }: NodeSetUp): readonly Taint[] {
  if (present.some(({ key }) => key === UNINITIALIZED)) return taints;
  return taints.flatMap((taint) =>
    taint.effect === 'NoExecute' ? present.filter((old) => taintName(old) === taintName(taint)) : taint,
  );
}

/** The Node as it should be. */
export function setUpNode(node: Node, setUp: NodeSetUp): Node {
  const held = heldLabels(node, setUp);
  const labels = Object.fromEntries([
    ...Object.entries(wantedLabels(node, setUp)).filter(([key]) => !held.includes(key)),
    ...Object.entries(node.metadata.labels ?? {}).filter(([key]) => held.includes(key)),
  ]);
  const groupKeys = [
    ...Object.keys(setUp.groupLabels),
    ...namesIn(node, GROUP_LABELS).filter((key) => held.includes(key)),
  ];
  const groupTaints = groupTaintsFor(node, setUp);

  const ours = [...namesIn(node, GROUP_TAINTS), ...groupTaints.map(taintName)];
  const isWanted = (taint: Taint): boolean =>
    groupTaints.some(
      (wanted) => taintName(wanted) === taintName(taint) && (wanted.value ?? '') === (taint.value ?? ''),
    );
  const { taints: present = [], ...spec } = node.spec ?? {};
  const kept = present.filter(
    (taint) => taint.key !== UNINITIALIZED && (isWanted(taint) || !ours.includes(taintName(taint))),
  );
  const taints = [...kept, ...groupTaints.filter((taint) => !kept.map(taintName).includes(taintName(taint)))];
  // kubeadm taints a master only near the end of its boot, and no pod may get there meanwhile.
  const isNewMaster = setUp.labels[LABELS.nodeRole] === 'master' && present.some(({ key }) => key === UNINITIALIZED);
  if (isNewMaster && !kept.some(({ key }) => key === MASTER_TAINT))
    taints.push({ key: MASTER_TAINT, effect: 'NoSchedule' });

  return {
    ...node,
    metadata: {
      ...node.metadata,
      labels,
      annotations: {
        ...annotationsOf(node),
        [GROUP_LABELS]: [...new Set(groupKeys)].sort().join(),
        [GROUP_TAINTS]: groupTaints.map(taintName).sort().join(),
      },
    },
    spec: {
      ...spec,
      podCIDR: setUp.podCidr,
      podCIDRs: [setUp.podCidr],
      providerID: setUp.providerId,
      ...(taints.length > 0 ? { taints } : {}),
    },
  };
}

export function hasRightAddresses(node: Node, setUp: NodeSetUp): boolean {
  const listed = (addresses: readonly NodeAddress[] = []): string[] =>
    addresses.map(({ type, address }) => `${type} ${address}`).sort();
  return isDeepStrictEqual(listed(node.status?.addresses), listed(setUp.addresses));
}

export const isSetUp = (node: Node, setUp: NodeSetUp): boolean =>
  hasRightAddresses(node, setUp) && isDeepStrictEqual(node, setUpNode(node, setUp));

/** Addresses go first: once the taint is off, a game may be offered at them. */
export async function admit(api: KubeApi, seen: Node, setUp: NodeSetUp): Promise<void> {
  const merge = { status: { addresses: setUp.addresses } };
  const node = hasRightAddresses(seen, setUp)
    ? seen
    : await api.patch(Node, seen.metadata, { merge }, { subresource: 'status' });
  const wanted = setUpNode(node, setUp);
  if (isDeepStrictEqual(node, wanted)) return;
  await api.replace(Node, wanted);
  if (!isAdmitted(node) || isDeepStrictEqual(node.metadata.labels, wanted.metadata.labels)) return;

  // A match may have started since the servers were read, and then it gets its labels back.
  const { metadata } = setUpNode(node, { ...setUp, servers: await serversOn(api, node.metadata.name) });
  if (isDeepStrictEqual(metadata.labels, wanted.metadata.labels)) return;
  const labels = {
    ...Object.fromEntries(Object.keys(wanted.metadata.labels ?? {}).map((key) => [key, null])),
    ...metadata.labels,
  };
  const annotations = { [GROUP_LABELS]: metadata.annotations?.[GROUP_LABELS] };
  await api.patch(Node, metadata, { merge: { metadata: { labels, annotations } } });
}
