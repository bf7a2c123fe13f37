import * as cloud from '../../aws/index.js';
import { groupBy, sum } from '../../base/collections.js';
import { hasRole, HOLDS_TAG, isMaster, isMinion, type Role, slotOf } from '../../machines/index.js';

/** What carries a cluster's tag. */
export interface Inventory {
  readonly vpcs: readonly cloud.Vpc[];
  readonly subnets: readonly cloud.Subnet[];
  /** Subnets that hold no machine, and only keep a part of the node range from others. */
  readonly heldRanges: readonly cloud.Subnet[];
  readonly gateways: readonly cloud.Gateway[];
  readonly routeTables: readonly cloud.RouteTable[];
  readonly securityGroups: readonly cloud.SecurityGroup[];
  readonly interfaces: readonly cloud.NetworkInterface[];
  readonly addresses: readonly cloud.Address[];
  /** Terminated ones too, for as long as EC2 lists them. */
  readonly instances: readonly cloud.Instance[];
  readonly volumes: readonly cloud.Volume[];
}

const byId = <T extends cloud.Resource>(found: T[]): T[] => found.sort((a, b) => a.id.localeCompare(b.id));

/** One search for each kind, however large the cluster is. */
export async function takeInventory(aws: cloud.Aws, ours: cloud.Search): Promise<Inventory> {
  const [vpcs, allSubnets, gateways, routeTables, securityGroups, interfaces, addresses, instances, volumes] =
    await Promise.all([
      cloud.findVpcs(aws, ours).then(byId),
      cloud.findSubnets(aws, ours).then(byId),
      cloud.findGateways(aws, ours).then(byId),
      cloud.findRouteTables(aws, ours).then(byId),
      cloud.findSecurityGroups(aws, ours).then(byId),
      cloud.findInterfaces(aws, ours).then(byId),
      cloud.findAddresses(aws, ours).then(byId),
      cloud.findInstances(aws, ours).then(byId),
      cloud.findVolumes(aws, ours).then(byId),
    ]);
  const subnets = allSubnets.filter(({ tags }) => !(HOLDS_TAG in tags));
  const heldRanges = allSubnets.filter(({ tags }) => HOLDS_TAG in tags);
  const network = { vpcs, subnets, heldRanges, gateways, routeTables, securityGroups };
  return { ...network, interfaces, addresses, instances, volumes };
}

/** A borrowed VPC and its gateway are never the cluster's, even if someone gives them its tag. */
export const withoutBorrowed = (all: Inventory, borrowedId: string | undefined): Inventory => ({
  ...all,
  vpcs: all.vpcs.filter(({ id }) => id !== borrowedId),
  gateways: all.gateways.filter(({ vpcId }) => !borrowedId || vpcId !== borrowedId),
});

export const resourcesIn = (inventory: Inventory): cloud.Resource[] =>
  (Object.values(inventory) as (readonly cloud.Resource[])[]).flat();

/** By slot. */
export const mastersIn = ({ instances }: Inventory): cloud.Instance[] =>
  instances.filter((instance) => cloud.isAlive(instance) && isMaster(instance)).sort((a, b) => slotOf(a) - slotOf(b));

export const masterIn = (inventory: Inventory): cloud.Instance | undefined => mastersIn(inventory)[0];

export const minionsIn = ({ instances }: Inventory): cloud.Instance[] =>
  instances.filter(cloud.isAlive).filter(isMinion);

/** The one with the highest score, or the first of equals. */
const best = <T>(items: readonly T[], score: (item: T) => number): T[] =>
  items.toSorted((a, b) => score(b) - score(a)).slice(0, 1);

/** The best of each slot, by slot. */
const bestOfEach = <T extends cloud.Resource>(items: readonly T[], score: (item: T) => number = () => 0): T[] =>
  [...groupBy(items, slotOf)].sort(([a], [b]) => a - b).flatMap(([, own]) => best(own, score));

/** A create whose reply was lost can leave a twin. Keeps the one of each kind and slot that is in use, and sets the rest apart. */
export function splitTwins(all: Inventory, borrowedId?: string): { kept: Inventory; twins: Inventory } {
  const alive = all.instances.filter(cloud.isAlive);
  const parts = [all.subnets, all.gateways, all.routeTables, all.securityGroups].flat();
  const vpcs = best(borrowedId ? [] : all.vpcs, ({ id }) => {
    const inside = ({ vpcId }: { vpcId: string | undefined }): number => Number(vpcId === id);
    return 100 * sum(alive, inside) + sum(parts, inside);
  });
  const atHome = ({ vpcId }: { vpcId: string | undefined }): boolean => vpcId === (borrowedId ?? vpcs[0]?.id);
  const groupFor = (role: Role): cloud.SecurityGroup[] =>
    all.securityGroups.filter((group) => atHome(group) && hasRole(role, group)).slice(0, 1);
  const masterInterfaces = all.interfaces.filter(isMaster);
  const interfaces = bestOfEach(
    masterInterfaces.filter(atHome),
    ({ id, instanceId }) => (instanceId ? 2 : 0) + sum(all.addresses, ({ interfaceId }) => Number(interfaceId === id)),
  );
  const kept: Inventory = {
    ...all,
    vpcs,
    subnets: bestOfEach(all.subnets.filter(atHome)),
    gateways: best(
      all.gateways.filter((gateway) => !gateway.vpcId || atHome(gateway)),
      ({ vpcId }) => Number(vpcId !== undefined),
    ),
    routeTables: best(all.routeTables.filter(atHome), ({ associations }) => associations.length),
    securityGroups: [...groupFor('master'), ...groupFor('minion')],
    interfaces: [...interfaces, ...all.interfaces.filter((found) => !isMaster(found))],
    addresses: bestOfEach(all.addresses.filter(isMaster), ({ interfaceId }) =>
      Number(interfaces.some(({ id }) => id === interfaceId)),
    ),
  };

  // Whatever a machine may be using is no twin, whoever tagged it.
  const isIdle = ({ vpcId }: { vpcId: string | undefined }): boolean =>
    !vpcId || !alive.some((instance) => instance.vpcId === vpcId);
  const keptIds = new Set(resourcesIn(kept).map(({ id }) => id));
  const rest = <T extends cloud.Resource>(found: readonly T[]): T[] => found.filter(({ id }) => !keptIds.has(id));
  const twins: Inventory = {
    vpcs: rest(all.vpcs).filter(({ id }) => isIdle({ vpcId: id })),
    subnets: rest(all.subnets).filter((subnet) => !atHome(subnet) && isIdle(subnet)),
    heldRanges: [],
    gateways: rest(all.gateways).filter(isIdle),
    routeTables: rest(all.routeTables).filter((table) => table.associations.length === 0 || isIdle(table)),
    securityGroups: rest(all.securityGroups).filter((group) => !atHome(group) && isIdle(group)),
    interfaces: rest(masterInterfaces).filter(({ instanceId }) => !instanceId),
    addresses: rest(all.addresses.filter(isMaster)).filter(({ associationId }) => !associationId),
    instances: [],
    volumes: [],
  };
  return { kept, twins };
}
