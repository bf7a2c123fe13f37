import type { Rule } from '../call.js';
import type { FrontContext } from '../context.js';

const KEPT_BYTES = 64 * 1024;

/** The console is the machine's own. With no machine it is empty, as on EC2 before the first line arrives. */
export function consoleOutput({ records, datacenter, clock }: FrontContext): Rule {
  return async (call, next) => {
    const { InstanceId: instanceId = '' } = call.params;
    if (call.action !== 'GetConsoleOutput' || !records.instances.has(instanceId)) return next(call);
    const output = Buffer.from((await datacenter?.consoleOutput(instanceId)) ?? '').subarray(-KEPT_BYTES);
    return {
      instanceId,
      timestamp: new Date(clock.now()).toISOString(),
      output: output.toString('base64') || undefined,
    };
  };
}
