// What a cloud controller would do for a new Node. Until it is done the kubelet's own taint keeps pods away.
import { isDeepStrictEqual } from 'node:util';
import type { KubeApi } from '../../kube/index.js';
import { Node, type NodeAddress, type Taint } from '../../resources/core/index.js';

/** A running instance whose route is made and whose source/dest check is off. */
export interface WiredMachine {
  readonly id: string;
  readonly role: 'master' | 'minion';
  readonly group?: string;
  readonly privateIp: string;
  readonly publicIp?: string;
  readonly podCidr: string;
  readonly region: string;
  readonly zone: string;
  readonly instanceType: string;
  readonly spot?: boolean;
  /** Its group's. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly taints?: readonly Taint[];
}

const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';
// The group's labels and taints that we set, so that one dropped from the group goes and a person's own stays.
const GROUP_LABELS = 'kube-up.dev/group-labels';
const GROUP_TAINTS = 'kube-up.dev/group-taints';

const taintName = ({ key, effect }: Taint): string => `${key}:${effect}`;
const namesIn = (node: Node, annotation: string): string[] =>
  node.metadata.annotations?.[annotation]?.split(',').filter(Boolean) ?? [];

function labelsOf(machine: WiredMachine): Record<string, string> {
  return {
    ...machine.labels,
    'kube-up.dev/role': machine.role,
    ...(machine.group ? { 'kube-up.dev/group': machine.group } : {}),
    'kube-up.dev/capacity-type': machine.spot ? 'spot' : 'on-demand',
    'node.kubernetes.io/instance-type': machine.instanceType,
    'topology.kubernetes.io/region': machine.region,
    'topology.kubernetes.io/zone': machine.zone,
  };
}

/** A new NoExecute taint would evict the matches, so a Node that is already in service keeps the one it has, or none. */
function groupTaintsFor(
  { spec: { taints: present = [] } = {} }: Node,
  { taints = [] }: WiredMachine,
): readonly Taint[] {
  if (present.some(({ key }) => key === UNINITIALIZED)) return taints;
  return taints.flatMap((taint) =>
    taint.effect === 'NoExecute' ? present.filter((old) => taintName(old) === taintName(taint)) : taint,
  );
}

/** The Node as it should be. */
export function setUpNode(node: Node, machine: WiredMachine): Node {
  const groupLabels = machine.labels ?? {};
  const groupTaints = groupTaintsFor(node, machine);
  const formerLabels = namesIn(node, GROUP_LABELS);
  const keptLabels = Object.entries(node.metadata.labels ?? {}).filter(([key]) => !formerLabels.includes(key));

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

  return {
    ...node,
    metadata: {
      ...node.metadata,
      labels: { ...Object.fromEntries(keptLabels), ...labelsOf(machine) },
      annotations: {
        ...node.metadata.annotations,
        [GROUP_LABELS]: Object.keys(groupLabels).sort().join(),
        [GROUP_TAINTS]: groupTaints.map(taintName).sort().join(),
      },
    },
    spec: {
      ...spec,
      podCIDR: machine.podCidr,
      podCIDRs: [machine.podCidr],
      providerID: `aws:///${machine.zone}/${machine.id}`,
      ...(taints.length > 0 ? { taints } : {}),
    },
  };
}

function addressesOf({ id, privateIp, publicIp }: WiredMachine): NodeAddress[] {
  return [
    { type: 'InternalIP', address: privateIp },
    ...(publicIp ? [{ type: 'ExternalIP', address: publicIp }] : []),
    { type: 'Hostname', address: id },
  ];
}

export function hasRightAddresses(node: Node, machine: WiredMachine): boolean {
  const listed = (addresses: readonly NodeAddress[] = []): string[] =>
    addresses.map(({ type, address }) => `${type} ${address}`).sort();
  return isDeepStrictEqual(listed(node.status?.addresses), listed(addressesOf(machine)));
}

export const isSetUp = (node: Node, machine: WiredMachine): boolean =>
  hasRightAddresses(node, machine) && isDeepStrictEqual(node, setUpNode(node, machine));

/** Addresses go first: once the taint is off, a game may be offered at them. */
export async function storeNodeSetUp(api: KubeApi, seen: Node, machine: WiredMachine): Promise<void> {
  const status = { addresses: addressesOf(machine) };
  const node = hasRightAddresses(seen, machine)
    ? seen
    : await api.patch(Node, seen.metadata, { merge: { status } }, { subresource: 'status' });
  const wanted = setUpNode(node, machine);
  if (!isDeepStrictEqual(node, wanted)) await api.replace(Node, wanted);
}
