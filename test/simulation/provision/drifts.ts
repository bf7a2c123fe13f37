// What people do to a cluster behind its back.
import { MINUTE } from '../../../src/base/clock.js';
import type { TestCloud } from '../../support/cloud.js';
import { type Account, tagOf } from './account.js';

/** Makes no call, and returns nothing, if the account lacks what it would change. */
type Drift = (cloud: TestCloud, account: Account) => Promise<unknown> | undefined;

const on =
  <T>(find: (account: Account) => T | undefined, change: (cloud: TestCloud, found: T) => Promise<unknown>): Drift =>
  (cloud, account) => {
    const found = find(account);
    return found === undefined ? undefined : change(cloud, found);
  };

// A spot instance can be neither stopped nor protected.
const minion = (account: Account) => account.minions('default')[0]?.InstanceId;
const master = (account: Account) => account.masters[0]?.InstanceId;
const address = ({ has }: Account) => has.addresses.find(({ AssociationId }) => AssociationId);

const route = (isIt: (gatewayId: string | undefined) => boolean) => (account: Account) => {
  const { RouteTableId, Routes = [] } = account.routeTable ?? {};
  const { DestinationCidrBlock } = Routes.find(({ GatewayId }) => isIt(GatewayId)) ?? {};
  return DestinationCidrBlock ? { RouteTableId, DestinationCidrBlock } : undefined;
};

export const DRIFTS = {
  'a minion is terminated': on(minion, ({ ec2 }, id) => ec2.terminateInstances({ InstanceIds: [id] })),
  'a minion is stopped': on(minion, ({ ec2 }, id) => ec2.stopInstances({ InstanceIds: [id] })),
  'a minion is protected from termination': on(minion, ({ ec2 }, InstanceId) =>
    ec2.modifyInstanceAttribute({ InstanceId, DisableApiTermination: { Value: true } }),
  ),
  "a minion's source/dest check is turned on": on(minion, ({ ec2 }, InstanceId) =>
    ec2.modifyInstanceAttribute({ InstanceId, SourceDestCheck: { Value: true } }),
  ),
  "a minion's interface is set to outlive it": on(
    (account) => account.minions()[0]?.NetworkInterfaces?.[0],
    ({ ec2 }, { NetworkInterfaceId, Attachment }) =>
      ec2.modifyNetworkInterfaceAttribute({
        NetworkInterfaceId,
        Attachment: { AttachmentId: Attachment?.AttachmentId, DeleteOnTermination: false },
      }),
  ),
  "a minion's disk is set to outlive it": on(minion, ({ ec2 }, InstanceId) =>
    ec2.modifyInstanceAttribute({
      InstanceId,
      BlockDeviceMappings: [{ DeviceName: '/dev/xvda', Ebs: { DeleteOnTermination: false } }],
    }),
  ),
  'the master is stopped': on(master, ({ ec2 }, id) => ec2.stopInstances({ InstanceIds: [id] })),
  'the master is terminated': on(master, async ({ ec2 }, InstanceId) => {
    await ec2.modifyInstanceAttribute({ InstanceId, DisableApiTermination: { Value: false } });
    await ec2.terminateInstances({ InstanceIds: [InstanceId] });
  }),
  'a pod route is deleted': on(
    route((gatewayId) => !gatewayId),
    ({ ec2 }, found) => ec2.deleteRoute(found),
  ),
  'the default route is deleted': on(
    route((gatewayId) => gatewayId?.startsWith('igw-') ?? false),
    ({ ec2 }, found) => ec2.deleteRoute(found),
  ),
  'the route table is taken off the subnet': on(
    ({ routeTable }) => routeTable?.Associations?.[0]?.RouteTableAssociationId,
    ({ ec2 }, AssociationId) => ec2.disassociateRouteTable({ AssociationId }),
  ),
  'the Elastic IP is taken off': on(address, ({ ec2 }, { AssociationId }) =>
    ec2.disassociateAddress({ AssociationId }),
  ),
  'the Elastic IP is released': on(address, async ({ ec2 }, { AssociationId, AllocationId }) => {
    await ec2.disassociateAddress({ AssociationId });
    await ec2.releaseAddress({ AllocationId });
  }),
  "the minions' rules are revoked": on(
    ({ has }) => has.groups.find((group) => tagOf(group, 'role') === 'minion' && group.IpPermissions?.length),
    ({ ec2 }, { GroupId, IpPermissions }) => ec2.revokeSecurityGroupIngress({ GroupId, IpPermissions }),
  ),
  'the records are deleted': on(
    ({ has, record }) => record && has.parameters.map(({ Name }) => Name!),
    // Only the records tell of what a search does not show yet.
    (cloud, Names) => cloud.pass(MINUTE).then(() => cloud.ssm.deleteParameters({ Names })),
  ),
} satisfies Record<string, Drift>;
