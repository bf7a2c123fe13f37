// What a minion that does not serve yet will have room for. Nothing here does I/O.
import type { TypeSize } from '../aws/index.js';
import type { NodeGroup, Settings } from '../config/index.js';
import { labelsFor } from '../machines/index.js';
import { add, type Amounts, amountsOf } from '../resources/amounts.js';
import type { Node } from '../resources/core/index.js';
import { Bin } from './bin.js';

// As in templates/boot/files.
const MOST_PODS = 250;
const EVICTION_MARGIN = '100Mi';
// The kernel and the hypervisor keep some memory, and the system some of the disk.
const USABLE = { memory: 0.925, disk: 0.85 };
// The agent, kube-proxy and the resolver.
const OVERHEAD = amountsOf({ pods: 3, cpu: '50m', memory: '64Mi' });

export interface Room {
  readonly allocatable: Amounts;
  readonly overhead: Amounts;
}

/** What serving minions turned out to have, by `roomKey`. It beats an estimate. */
export type KnownRooms = ReadonlyMap<string, Room>;

export const roomKey = (group: string | undefined, type: string): string => `${group} ${type}`;

function estimate({ reservedCpu = '0', reservedMemory = '0' }: Settings, { diskGb }: NodeGroup, size: TypeSize): Room {
  const allocatable = amountsOf({
    cpu: size.vcpus,
    memory: `${Math.floor(size.memoryMib * USABLE.memory)}Mi`,
    'ephemeral-storage': `${Math.floor(diskGb * USABLE.disk)}Gi`,
    pods: MOST_PODS,
  });
  add(
    allocatable,
    [...amountsOf({ cpu: reservedCpu, memory: reservedMemory }), ...amountsOf({ memory: EVICTION_MARGIN })],
    -1,
  );
  return { allocatable, overhead: OVERHEAD };
}

export interface Outlook {
  readonly settings: Settings;
  /** The cluster's zones, and the types that each sells. */
  readonly offerings: ReadonlyMap<string, ReadonlySet<string>>;
  /** The zones that have fallen silent, where nothing is launched. */
  readonly closed: ReadonlySet<string>;
  readonly sizes: ReadonlyMap<string, TypeSize>;
  readonly rooms: KnownRooms;
  readonly ports: Amounts;
}

/** A type in a zone. EC2 runs out of each apart. */
export interface Pool {
  readonly type: string;
  readonly zone: string;
}

/** Those that the group could launch in, the best type first. */
export const poolsOf = ({ instanceTypes }: NodeGroup, offerings: Outlook['offerings']): Pool[] =>
  instanceTypes.flatMap((type) => [...offerings].flatMap(([zone, sold]) => (sold.has(type) ? { type, zone } : [])));

/** Nothing, for a type that no zone sells. */
export function newBin(
  { settings, sizes, rooms, ports }: Outlook,
  group: NodeGroup,
  { type, zone }: Pool,
  name = 'new',
): Bin | undefined {
  const size = sizes.get(type);
  const room = rooms.get(roomKey(group.name, type)) ?? (size && estimate(settings, group, size));
  if (!room) return undefined;
  const labels = {
    ...{ 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': group.arch, 'kubernetes.io/hostname': name },
    ...group.labels,
    ...labelsFor(settings, { role: 'minion', group: group.name, type, zone, spot: group.spot }),
  };
  const node: Node = {
    metadata: { name, labels },
    spec: { taints: [...group.taints] },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  };
  return new Bin(node, group.name, new Map([...room.allocatable, ...ports]), room.overhead);
}
