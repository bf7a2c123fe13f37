// Each launch's token is stored before its call, so that no kill and no lost reply launches anything twice.
import { randomUUID } from 'node:crypto';
import {
  findInstances,
  hasCode,
  type Image,
  type Instance,
  isAlive,
  isOverLaunchQuota,
  isRefusal,
  type LaunchRequest,
  runInstances,
} from '../aws/index.js';
import { SECOND } from '../base/clock.js';
import { done, notYet, waitFor } from '../base/wait.js';
import type { Context } from './graph/step.js';
import type { Launch } from './store/records.js';
import { DOUBT_MS, isRecent } from './survey/lag.js';
import { ownedBy } from './tags.js';

export interface Order {
  /** Absent for the master. */
  readonly group: string | undefined;
  /** The rest of the request. It must give the same for the same launch. */
  readonly details: (launch: Launch) => Omit<LaunchRequest, 'token' | 'count' | 'type' | 'image'>;
}

interface Wanted {
  readonly count: number;
  readonly type: string;
  readonly image: Image;
}

/** Launches as many as fit, up to `count`. */
export function launch(context: Context, order: Order, wanted: Wanted): Promise<Instance[]> {
  const pinsClusterCa = context.store.secrets?.clusterCaCert !== undefined;
  return send(context, order, { ...wanted, token: randomUUID(), group: order.group, pinsClusterCa, at: 0 });
}

/** EC2 may refuse all of a launch that is larger than the account's quota, so then we ask for half. */
export function launchWithinQuota(context: Context, order: Order, wanted: Wanted): Promise<Instance[]> {
  return launch(context, order, wanted).catch((error: unknown) => {
    if (!isOverLaunchQuota(error) || wanted.count === 1) throw error;
    return launchWithinQuota(context, order, { ...wanted, count: Math.floor(wanted.count / 2) });
  });
}

/**
 * Repeats the launch that an earlier command stored and never heard the answer to, if it asks for no more than is
 * still wanted. Returns the instances that the survey did not have.
 */
export async function resumeLaunch(context: Context, order: Order, wanted: number): Promise<Instance[]> {
  const { store, inventory } = context;
  const unanswered = store.recent.launches.find(
    ({ group, launched }) => group === order.group && launched === undefined,
  );
  if (!unanswered) return [];
  const known = new Set(inventory.instances.map(({ id }) => id));
  const unseen =
    unanswered.count - inventory.instances.filter(({ clientToken }) => clientToken === unanswered.token).length;
  if (unseen <= 0 || unseen > wanted || !isRecent(unanswered, context.clock.now())) {
    await keep(context, unanswered.token, undefined);
    return [];
  }
  const instances = await send(context, order, unanswered).catch((error: unknown) => {
    if (hasCode(error, 'IdempotentInstanceTerminated')) return [];
    // The settings or the release have changed since, and the first call did arrive.
    if (hasCode(error, 'IdempotentParameterMismatch')) return searchByToken(context, unanswered.token);
    if (isRefusal(error)) return [];
    throw error;
  });
  return instances.filter((instance) => isAlive(instance) && !known.has(instance.id));
}

async function send(context: Context, order: Order, stored: Launch): Promise<Instance[]> {
  const { aws, clock } = context;
  const { token, count, type, image } = stored;
  const request = { ...order.details(stored), token, count, type, image };
  await keep(context, token, { ...stored, at: clock.now() });
  let instances: Instance[];
  try {
    instances = await runInstances(aws, request);
  } catch (error) {
    // If this write fails too, the next command repeats the launch and is refused in the same way.
    if (isRefusal(error)) await keep(context, token, undefined).catch(() => undefined);
    throw error;
  }
  await keep(context, token, { ...stored, at: clock.now(), launched: instances.length });
  // A reply never has the public address, so each is looked at again.
  return instances.map((instance) => (isAlive(instance) ? { ...instance, state: 'pending' } : instance));
}

/** Stores or forgets one launch, and drops those that any search shows by now. */
function keep({ store, clock }: Context, token: string, launch: Launch | undefined): Promise<void> {
  const others = store.recent.launches.filter((other) => other.token !== token && isRecent(other, clock.now()));
  return store.update('recent', { launches: launch ? [...others, launch] : others });
}

function searchByToken({ aws, clock, signal, settings }: Context, token: string): Promise<Instance[]> {
  const giveUpAt = clock.now() + DOUBT_MS;
  return waitFor(
    'the instances of an earlier launch',
    { clock, signal, everyMs: 2 * SECOND, withinMs: 2 * DOUBT_MS },
    async () => {
      const found = (await findInstances(aws, ownedBy(settings.name))).filter(
        ({ clientToken }) => clientToken === token,
      );
      return found.length > 0 || clock.now() >= giveUpAt ? done(found) : notYet('none');
    },
  );
}
