import { type Clock, SECOND } from '../../base/clock.js';
import { AwsError, type Call, isChanging, isInspector } from './call.js';

interface Charge {
  readonly bucket: string;
  readonly size: number;
  readonly perSecond: number;
  readonly tokens: number;
}

const SLOW_WITHOUT_FILTER = /^Describe(Instances|SecurityGroups|NetworkInterfaces|Volumes)$/;

const charge = (bucket: string, size: number, perSecond: number, tokens = 1): Charge => ({
  bucket,
  size,
  perSecond,
  tokens,
});

function ec2Charges(call: Call): Charge[] {
  const { action, params } = call;
  const names = Object.keys(params);
  if (action === 'RunInstances') {
    return [charge(action, 5, 2), charge('launched', 1000, 2, Math.min(Number(params.MaxCount) || 1, 1000))];
  }
  if (action === 'TerminateInstances') {
    const instances = names.filter((name) => name.startsWith('InstanceId.')).length;
    return [charge(action, 100, 5), charge('terminated', 1000, 20, instances)];
  }
  if (action === 'CreateTags') return [charge(action, 100, 10)];
  // A dry run is charged like the call itself.
  if (isChanging({ ...call, params: {} })) return [charge(action, 50, 5)];
  const wholeAccount = SLOW_WITHOUT_FILTER.test(action) && names.length === 0;
  return [wholeAccount ? charge(`${action} unfiltered`, 50, 10) : charge(action, 100, 20)];
}

function chargesOf(call: Call): Charge[] {
  if (call.service === 'ec2') return ec2Charges(call);
  if (call.service !== 'ssm') return [];
  if (call.action.startsWith('GetParameter')) return [charge('GetParameter', 40, 40)];
  return call.action.includes('Parameter') ? [charge(call.action, 3, 3)] : [];
}

/** AWS's token buckets, one for each region and action. The function throws when one is empty. */
export function throttle(clock: Clock): (call: Call) => void {
  const fullAt = new Map<string, number>();
  return (call) => {
    if (isInspector(call)) return;
    const now = clock.now();
    const after = chargesOf(call).map(({ bucket, size, perSecond, tokens }) => {
      const key = `${call.caller.region} ${bucket}`;
      const tokenMs = SECOND / perSecond;
      const time = Math.max(fullAt.get(key) ?? now, now) + tokens * tokenMs;
      return { key, time, overdrawn: Math.floor(time - now) > size * tokenMs };
    });
    if (after.some(({ overdrawn }) => overdrawn)) {
      throw call.service === 'ec2'
        ? new AwsError('RequestLimitExceeded', 'Request limit exceeded.', 503)
        : new AwsError('ThrottlingException', 'Rate exceeded');
    }
    for (const { key, time } of after) fullAt.set(key, time);
  };
}
