// What a launch needs to know of the account. It is read ahead, so that no launch waits for it.
import * as cloud from '../aws/index.js';
import { KubeUpError, UsageError } from '../base/errors.js';
import { Catalog, type ImageChoice, isMinion, type Launching, ownedBy, slotOf } from '../machines/index.js';
import { poolsOf } from './new-nodes.js';

export interface CatalogView {
  /** The zones that have a subnet, by slot, and which of the cluster's types each sells. */
  readonly offerings: ReadonlyMap<string, ReadonlySet<string>>;
  /** Of the groups' types that any of them sells. */
  readonly sizes: ReadonlyMap<string, cloud.TypeSize>;
  readonly launching: Launching;
}

export async function readCatalog(
  aws: cloud.Aws,
  choice: ImageChoice,
  table: cloud.RouteTable,
  masterPrivateIp: string,
): Promise<CatalogView> {
  const { name, groups } = choice.settings;
  const ours = { ...ownedBy(name), 'vpc-id': [table.vpcId] };
  const catalog = new Catalog({ aws, boots: true });
  const [found, securityGroups, inRegion] = await Promise.all([
    cloud.findSubnets(aws, ours),
    cloud.findSecurityGroups(aws, ours),
    catalog.offerings(choice.settings),
    // An image that is missing stops only the launches that need it.
    ...groups.map(({ arch }) => cloud.unless((error) => error instanceof UsageError, catalog.image(choice, arch))),
  ]);
  // A minion could reach nothing from a subnet that `up` has yet to give the table.
  const subnets = found.filter(({ id }) => table.associations.some(({ subnetId }) => subnetId === id));
  subnets.sort((a, b) => slotOf(a) - slotOf(b));
  const offerings = new Map(subnets.map(({ zone }) => [zone, inRegion.get(zone) ?? new Set<string>()]));
  const securityGroup = securityGroups.find(isMinion);
  if (subnets.length === 0 || !securityGroup) {
    throw new KubeUpError("EC2 does not list the cluster's subnet and the minions' security group.", {
      remedy: 'Run `kube-up up`.',
    });
  }
  const types = new Set(groups.flatMap((group) => poolsOf(group, offerings)).map(({ type }) => type));
  return {
    offerings,
    sizes: await cloud.sizesOf(aws, [...types]),
    launching: catalog.launchingInto({ subnets, groupId: securityGroup.id, masterPrivateIp }),
  };
}
