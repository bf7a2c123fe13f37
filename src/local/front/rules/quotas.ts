import { AwsError, type Call, type Ec2Call, forActions, type Json, type Rule } from '../call.js';
import type { FrontContext } from '../context.js';
import type { Faults, QuotaName } from '../faults.js';

// The vCPU quotas differ from account to account, so they have no default.
const DEFAULT_LIMITS = { vpcs: 5, gateways: 5, addresses: 5, routes: 500, vcpus: Infinity, spotVcpus: Infinity };

const limitOf = (faults: Faults, call: Call, name: QuotaName): number =>
  faults.take('quota', call, (fault) => fault.name === name)?.limit ?? DEFAULT_LIMITS[name];

/** Spot instances are counted apart, against the same number unless they have one of their own. */
export function vcpuLimitOf(faults: Faults, call: Call, spot: boolean): number {
  const own = spot ? limitOf(faults, call, 'spotVcpus') : Infinity;
  return own < Infinity ? own : limitOf(faults, call, 'vcpus');
}

/** Service Quotas, for the standard types' vCPUs. Like an emulator, it knows no quota that has not been set. */
export function serviceQuota(faults: Faults, call: Call): Json {
  const { ServiceCode, QuotaCode } = call.params;
  const spot = QuotaCode === 'L-34B43A08';
  const Value =
    ServiceCode === 'ec2' && (spot || QuotaCode === 'L-1216C47A') ? vcpuLimitOf(faults, call, spot) : Infinity;
  if (Value === Infinity) throw new AwsError('NoSuchResourceException', 'No such quota has been set.');
  return { Quota: { ServiceCode, QuotaCode, Value } };
}

/** Counts only what was made through this front, so that a shared emulator's other records block nobody. */
export function quotas({ faults }: FrontContext): Rule {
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
