import * as cloud from '../aws/index.js';
import { MINUTE, SECOND } from '../base/clock.js';
import { KubeUpError } from '../base/errors.js';
import { counted } from '../base/text.js';
import { done, notYet, waitFor } from '../base/wait.js';

const TERMINATION_MS = 10 * MINUTE;

/** A new machine that died or never joined. The command launches one more in its place before it gives up. */
export class CasualtyError extends KubeUpError {}

/** `isGone` says how far they must have got. */
export function waitForEnd(
  aws: cloud.Aws,
  ids: readonly string[],
  isGone: (instance: cloud.Instance) => boolean = ({ state }) => state === 'terminated',
): Promise<void> {
  const waiting = { clock: aws.clock, signal: aws.manner.signal, everyMs: SECOND, withinMs: TERMINATION_MS };
  return waitFor('instances to terminate', waiting, async () => {
    const [left] = (await cloud.getInstances(aws, ids)).filter((instance) => !isGone(instance));
    return left ? notYet(`${left.id} is ${left.state}`) : done(undefined);
  });
}

/** Returns once EC2 shows them on their way out, so that the next survey does not count them. */
export async function terminate(aws: cloud.Aws, ids: readonly string[]): Promise<void> {
  await cloud.terminateInstances(aws, ids);
  await waitForEnd(aws, ids, (instance) => !cloud.isAlive(instance));
}

export const describeInstances = (count: number): string =>
  `${counted(count, 'instance')} with ${count === 1 ? 'its disk' : 'their disks'}`;
