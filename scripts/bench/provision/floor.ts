import { SECOND } from '../../../src/base/clock.js';
import { AwsError, ec2Call, type Query } from '../../../src/local/front/call.js';
import { throttle } from '../../../src/local/front/throttle.js';

const CALLER = { region: 'us-east-1', accessKeyId: 'floor', authorization: '' };
const STEP_MS = 10;

/** How soon the front's own token buckets, full at the start, let the last of these calls through. */
function soonestMs(action: string, calls: readonly Query[]): number {
  let now = 0;
  const spendToken = throttle({ now: () => now, after: () => () => undefined });
  const passes = (params: Query): boolean => {
    try {
      spendToken(ec2Call(CALLER, action, params));
      return true;
    } catch (error) {
      if (error instanceof AwsError) return false;
      throw error;
    }
  };
  for (const params of calls) while (!passes(params)) now += STEP_MS;
  return now;
}

/**
 * The least time in which any program could launch and wire a master and these minions, if the network and the calls
 * themselves took none. A route needs a running instance. A source/dest check can be turned off during the boot.
 */
export function floorSeconds(minions: number, bootMs: number): number {
  const onePerNode = Array.from({ length: minions + 1 }, () => ({}));
  const launchMs = soonestMs('RunInstances', [{ MaxCount: '1' }, { MaxCount: String(minions) }]);
  const routesMs = bootMs + soonestMs('CreateRoute', onePerNode);
  return (launchMs + Math.max(routesMs, soonestMs('ModifyInstanceAttribute', onePerNode))) / SECOND;
}
