import * as cloud from '../../aws/index.js';
import { CLUSTER_TAG } from '../../machines/index.js';
import type { Session } from '../session.js';
import { type Inventory, resourcesIn } from '../survey/inventory.js';

/** Names what others have put in the cluster's VPC. */
export async function findStrangers({ aws, place }: Session, inventory: Inventory): Promise<string[]> {
  if (inventory.vpcs.length === 0) return [];
  const inside = { 'vpc-id': inventory.vpcs.map(({ id }) => id) };
  const [interfaces, groups, subnets, tables, gateways] = await Promise.all([
    cloud.findInterfaces(aws, inside),
    cloud.findSecurityGroups(aws, inside),
    cloud.findSubnets(aws, inside),
    cloud.findRouteTables(aws, inside),
    cloud.findGateways(aws, { 'attachment.vpc-id': inside['vpc-id'] }),
  ]);
  const ours = new Set(resourcesIn(inventory).map(({ id }) => id));
  const isStrange = ({ tags }: cloud.Resource): boolean => tags[CLUSTER_TAG] !== place.name;
  const aside = (text: string | undefined): string => (text ? ` (${text})` : '');
  return [
    ...interfaces
      .filter((found) => isStrange(found) && !ours.has(found.instanceId ?? ''))
      .map(({ id, instanceId, description }) => `the network interface ${id}${aside(instanceId ?? description)}`),
    ...groups
      .filter((group) => isStrange(group) && group.name !== 'default')
      .map(({ id, name }) => `the security group ${id}${aside(name)}`),
    // The VPC's default group goes with the VPC, but a rule in it can hold one of ours.
    ...groups.filter(isStrange).flatMap(({ id, name, references }) => {
      const named = new Set(references.map(({ groupId }) => groupId).filter((groupId) => ours.has(groupId)));
      return [...named].map((groupId) => `the rule of ${id}${aside(name)} that names ${groupId}`);
    }),
    ...subnets.filter(isStrange).map(({ id }) => `the subnet ${id}`),
    ...tables.filter((table) => isStrange(table) && !table.main).map(({ id }) => `the route table ${id}`),
    ...gateways.filter(isStrange).map(({ id }) => `the internet gateway ${id}`),
  ];
}
