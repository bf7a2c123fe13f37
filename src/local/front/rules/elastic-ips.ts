import { MINUTE } from '../../../base/clock.js';
import { AwsError, type Ec2, type Ec2Call, forActions, type Rule, withParams } from '../call.js';
import type { FrontContext } from '../context.js';
import { where } from '../query.js';
import { requireState } from '../records.js';
import { ADDRESS, describe, described, GATEWAY, INTERFACE } from '../resource-kinds.js';
import { text, type Xml } from '../xml.js';

const FORGOTTEN_AFTER_MS = MINUTE;

async function requireGateway({ caller }: Ec2Call, next: Ec2, interfaceId: string): Promise<void> {
  const [found = {}] = await describe(next, caller, INTERFACE, { 'NetworkInterfaceId.1': interfaceId });
  const vpcId = text(found, 'vpcId');
  if ((await describe(next, caller, GATEWAY, where('attachment.vpc-id', vpcId))).length > 0) return;
  throw new AwsError('Gateway.NotAttached', `Network ${vpcId} is not attached to any internet gateway`);
}

/** Elastic IPs come from the local network's range, belong to an interface, and cannot be released while they do. */
export function elasticIps({ records, clock, emulator }: FrontContext): Rule {
  const { publicAddresses } = records;
  const releasedAt = new Map<string, number>();

  async function find({ caller, params }: Ec2Call): Promise<Xml> {
    const query = params.AssociationId
      ? where('association-id', params.AssociationId)
      : { 'AllocationId.1': params.AllocationId, 'PublicIp.1': params.PublicIp };
    return (await describe(emulator, caller, ADDRESS, query))[0] ?? {};
  }

  function setElasticIp(interfaceId: string, address: string | undefined): void {
    if (address && publicAddresses.covers(address)) records.elasticIps.set(interfaceId, address);
    else records.elasticIps.delete(interfaceId);
    const holder = records.holders.get(interfaceId);
    if (holder) records.settleAutomaticIp(holder);
  }

  return forActions({
    async AllocateAddress(call, next) {
      for (const other of await describe(emulator, call.caller, ADDRESS))
        publicAddresses.markTaken(text(other, 'publicIp'));
      return next(withParams(call, { Domain: 'vpc', Address: publicAddresses.take() }));
    },

    async AssociateAddress(call, next) {
      const { InstanceId = '', NetworkInterfaceId, AllowReassociation } = call.params;
      const named = records.instances.get(InstanceId);
      const interfaceId = NetworkInterfaceId ?? named?.interfaceId;
      if (!interfaceId) return next(call);
      requireState(named ?? records.holders.get(interfaceId), 'running', 'stopped');
      await requireGateway(call, next, interfaceId);
      const address = await find(call);
      const earlier = text(address, 'networkInterfaceId');
      if (earlier === interfaceId) return { return: 'true', associationId: address.associationId };
      const changes = { InstanceId: undefined, NetworkInterfaceId: interfaceId };
      const reply = await next(withParams(call, { ...changes, AllowReassociation: AllowReassociation ?? 'true' }));
      setElasticIp(earlier, undefined);
      setElasticIp(interfaceId, text(address, 'publicIp'));
      return reply;
    },

    async DisassociateAddress(call, next) {
      const address = await find(call);
      const reply = await next(call);
      setElasticIp(text(address, 'networkInterfaceId'), undefined);
      return reply;
    },

    async ReleaseAddress(call, next) {
      if (clock.now() - (releasedAt.get(call.params.AllocationId ?? '') ?? -Infinity) < FORGOTTEN_AFTER_MS) {
        throw new AwsError('AuthFailure', 'You do not have permission to access the specified resource.');
      }
      const address = await find(call);
      if (text(address, 'associationId')) throw new AwsError('InvalidIPAddress.InUse', 'The address is in use.');
      const reply = await next(call);
      publicAddresses.giveBack(text(address, 'publicIp'));
      releasedAt.set(text(address, 'allocationId'), clock.now());
      return reply;
    },

    async DescribeAddresses(call, next) {
      const reply = await next(call);
      for (const address of described(reply, ADDRESS)) {
        const interfaceId = text(address, 'networkInterfaceId');
        address.networkInterfaceId = interfaceId || undefined;
        address.instanceId = records.holders.get(interfaceId)?.id ?? (text(address, 'instanceId') || undefined);
        if (!publicAddresses.covers(text(address, 'publicIp'))) address.publicIp = undefined;
      }
      return reply;
    },
  });
}
