import { AwsError, type Ec2Call, forActions, type Rule } from '../call.js';
import type { Context } from '../context.js';
import type { Faults, QuotaName } from '../faults.js';

// The vCPU quota differs from account to account, so it has no default.
const DEFAULT_LIMITS = { vpcs: 5, gateways: 5, addresses: 5, routes: 500, vcpus: Infinity };

export const limitOf = (faults: Faults, call: Ec2Call, name: QuotaName): number =>
  faults.take('quota', call, (fault) => fault.name === name)?.limit ?? DEFAULT_LIMITS[name];

/** Counts only what was made through this front, so that a shared emulator's other records block nobody. */
export function quotas({ faults }: Context): Rule {
  const used = new Map<string, number>();
  const keyOf = ({ caller, params }: Ec2Call, name: QuotaName): string =>
    `${name} ${name === 'routes' ? params.RouteTableId : caller.region}`;

  const takes =
    (name: QuotaName, code: string): Rule =>
    async (call, next) => {
      const count = used.get(keyOf(call, name)) ?? 0;
      if (count >= limitOf(faults, call, name))
        throw new AwsError(code, `The maximum number of ${name} has been reached.`);
      const reply = await next(call);
      used.set(keyOf(call, name), count + 1);
      return reply;
    };

  const frees =
    (name: QuotaName): Rule =>
    async (call, next) => {
      const reply = await next(call);
      used.set(keyOf(call, name), Math.max(0, (used.get(keyOf(call, name)) ?? 0) - 1));
      return reply;
    };

  return forActions({
    CreateVpc: takes('vpcs', 'VpcLimitExceeded'),
    DeleteVpc: frees('vpcs'),
    CreateInternetGateway: takes('gateways', 'InternetGatewayLimitExceeded'),
    DeleteInternetGateway: frees('gateways'),
    AllocateAddress: takes('addresses', 'AddressLimitExceeded'),
    ReleaseAddress: frees('addresses'),
    CreateRoute: takes('routes', 'RouteLimitExceeded'),
    DeleteRoute: frees('routes'),
  });
}
