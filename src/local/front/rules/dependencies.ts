import { AwsError, forActions, type Rule } from '../call.js';
import { where } from '../query.js';
import { describe, GATEWAY, GROUP, INTERFACE } from '../resource-kinds.js';
import { items, text, type Xml } from '../xml.js';

// Like EC2, it does not say what the dependent object is.
const violation = (id: string): AwsError =>
  new AwsError('DependencyViolation', `resource ${id} has a dependent object`);

const namesGroup = (group: Xml, id: string): boolean =>
  text(group, 'groupId') !== id &&
  [...items(group, 'ipPermissions'), ...items(group, 'ipPermissionsEgress')].some((permission) =>
    items(permission, 'groups').some((source) => text(source, 'groupId') === id),
  );

/** What is in use cannot be deleted. The emulator itself knows this only of subnets in a VPC, tables and gateways. */
export const dependencies: Rule = forActions({
  async DeleteSecurityGroup(call, next) {
    const { GroupId: id } = call.params;
    if (!id) return next(call);
    const [group = {}] = await describe(next, call.caller, GROUP, { 'GroupId.1': id });
    if (text(group, 'groupName') === 'default')
      throw new AwsError('CannotDelete', 'A default group cannot be deleted.');
    const users = await describe(next, call.caller, INTERFACE, where('group-id', id));
    const neighbours = await describe(next, call.caller, GROUP, where('vpc-id', text(group, 'vpcId')));
    if (users.length > 0 || neighbours.some((other) => namesGroup(other, id))) throw violation(id);
    return next(call);
  },

  async DeleteSubnet(call, next) {
    const { SubnetId: id = '' } = call.params;
    if ((await describe(next, call.caller, INTERFACE, where('subnet-id', id))).length > 0) throw violation(id);
    return next(call);
  },

  async DetachInternetGateway(call, next) {
    const { VpcId: id = '' } = call.params;
    const inside = await describe(next, call.caller, INTERFACE, where('vpc-id', id));
    if (inside.some((found) => text(found, 'association', 'publicIp') || text(found, 'association', 'allocationId'))) {
      throw new AwsError('DependencyViolation', `Network ${id} has some mapped public address(es).`);
    }
    return next(call);
  },

  async DeleteVpc(call, next) {
    const { VpcId: id = '' } = call.params;
    const groups = await describe(next, call.caller, GROUP, where('vpc-id', id));
    const gateways = await describe(next, call.caller, GATEWAY, where('attachment.vpc-id', id));
    if (gateways.length > 0 || groups.some((group) => text(group, 'groupName') !== 'default')) throw violation(id);
    return next(call);
  },
});
