// However a changing command stops, the user is told how to go on and what they are paying for.
import { findAddresses, findInstances, isAlive } from '../aws/index.js';
import { SECOND } from '../base/clock.js';
import { KubeUpError, UsageError } from '../base/errors.js';
import { counted } from '../base/text.js';
import type { CommandOptions } from './options.js';
import { DeclinedError } from './plan.js';
import { type Session, withSession } from './session.js';
import { ownedBy } from './tags.js';

const GO_ON_OR_REMOVE =
  'What was done is kept. Run the same command to go on, or remove the cluster with `kube-up down`.';
const BILLING_WITHIN_MS = 5 * SECOND;

/** A session for a changing command. `work` calls `begin` before its first change. */
export async function withChanges<T>(
  options: CommandOptions,
  work: (session: Session, begin: () => void) => Promise<T>,
  wayOn = GO_ON_OR_REMOVE,
): Promise<T> {
  let begun = false;
  try {
    return await withSession(options, (session) =>
      work(session, () => (begun = true)).catch(async (error: unknown) => {
        throw begun ? await explainStop(session, error, wayOn) : error;
      }),
    );
  } catch (cause) {
    if (begun || !options.signal?.aborted) throw cause;
    throw new KubeUpError('Stopped. Nothing was changed.', { cause });
  }
}

async function explainStop(session: Session, cause: unknown, wayOn: string): Promise<unknown> {
  const interrupted = session.signal?.aborted === true;
  const known = !interrupted && cause instanceof KubeUpError ? cause : undefined;
  if (!interrupted && (!known || known instanceof UsageError || known instanceof DeclinedError)) return cause;
  const remedy = [known?.remedy, wayOn, await describeBill(session)];
  return new KubeUpError(known?.message ?? 'Stopped.', {
    cause,
    output: known?.output,
    remedy: remedy.filter(Boolean).join('\n'),
  });
}

async function describeBill({ aws: stopped, clock, place }: Session): Promise<string | undefined> {
  if (place.target === 'local') return undefined;
  const timeout = new AbortController();
  const cancel = clock.after(BILLING_WITHIN_MS, () => timeout.abort());
  const aws = stopped.with({ signal: timeout.signal });
  try {
    const ours = ownedBy(place.name);
    const [instances, addresses] = await Promise.all([findInstances(aws, ours), findAddresses(aws, ours)]);
    const machines = instances.filter(isAlive).length;
    const billed = [
      ...(machines > 0 ? [`${counted(machines, 'instance')} with ${machines === 1 ? 'its disk' : 'their disks'}`] : []),
      ...(addresses.length > 0 ? [counted(addresses.length, 'Elastic IP')] : []),
    ];
    return billed.length > 0
      ? `Still billed in ${place.region}: ${billed.join(', and ')}.`
      : 'EC2 lists nothing that is billed.';
  } catch {
    return `Still billed in ${place.region}: every instance, disk and Elastic IP of the cluster. EC2 would not list them.`;
  } finally {
    cancel();
    timeout.abort();
  }
}
