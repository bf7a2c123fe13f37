import { forActions, type Query, type Rule, withParams } from '../call.js';
import type { FrontContext } from '../context.js';
import { listAt } from '../query.js';
import { requireState } from '../records.js';
import { describe, INTERFACE } from '../resource-kinds.js';

/** EC2 takes a flag as `Name.Value=true`, or as `Attribute=name&Value=true`. */
function flag(params: Query, name: string): boolean | undefined {
  const named = params.Attribute?.toLowerCase() === name.toLowerCase();
  const value = named ? params.Value : params[`${name}.Value`];
  return value === undefined ? undefined : value === 'true';
}

/** The source/dest check is one flag for an instance and its interface, and termination protection protects. */
export function attributes({ records }: FrontContext): Rule {
  return forActions({
    async ModifyInstanceAttribute(call, next) {
      const instance = records.instances.get(call.params.InstanceId ?? '');
      if (!instance) return next(call);
      requireState(instance, 'pending', 'running', 'stopping', 'stopped');
      const protect = flag(call.params, 'DisableApiTermination');
      if (protect !== undefined) {
        // Kept from the emulator, which would then refuse the front's own terminations.
        instance.protectedFromTermination = protect;
        return { return: 'true' };
      }
      const reply = await next(call);
      const check = flag(call.params, 'SourceDestCheck');
      if (check !== undefined) records.setSourceDestCheck(instance.interfaceId, check);
      return reply;
    },

    async DescribeInstanceAttribute(call, next) {
      const instance = records.instances.get(call.params.InstanceId ?? '');
      const reply = await next(call);
      if (!instance) return reply;
      const flags = {
        disableApiTermination: instance.protectedFromTermination,
        sourceDestCheck: !records.unchecked.has(instance.interfaceId),
      };
      for (const [name, value] of Object.entries(flags)) {
        if (name === call.params.Attribute) reply[name] = { value: String(value) };
      }
      return reply;
    },

    async ModifyNetworkInterfaceAttribute(call, next) {
      const { NetworkInterfaceId: id = '', 'Attachment.DeleteOnTermination': deletes } = call.params;
      const holder = records.holders.get(id);
      await describe(next, call.caller, INTERFACE, { 'NetworkInterfaceId.1': id });
      const reply = await next(withParams(call, { 'Attachment.DeleteOnTermination': undefined }));
      const check = flag(call.params, 'SourceDestCheck');
      const groupIds = listAt(call.params, 'SecurityGroupId');
      if (check !== undefined) records.setSourceDestCheck(id, check);
      if (holder && deletes !== undefined) holder.deletesInterface = deletes === 'true';
      if (holder && groupIds.length > 0) holder.groupIds = groupIds;
      return reply;
    },
  });
}
