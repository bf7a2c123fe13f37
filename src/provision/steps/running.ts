import * as cloud from '../../aws/index.js';
import { MINUTE, SECOND } from '../../base/clock.js';
import { allEnded, done, notYet, waitFor } from '../../base/wait.js';
import { type Context, type Holding, step } from '../graph/step.js';
import { CasualtyError, describeInstances, waitForEnd } from '../removal.js';
import type { Inventory } from '../survey/inventory.js';
import { isMaster } from '../tags.js';
import { masterAddress } from './master-address.js';
import { master } from './master.js';
import { minions } from './minions.js';

const RUNNING_WITHIN_MS = 10 * MINUTE;

/** One promise for each instance, the master's first. It gives nothing if the instance was lost on the way. */
export type Arrivals<T> = readonly Promise<T | undefined>[];

/** Acts on each as it arrives. */
export const forEach = <T, U>(arrivals: Arrivals<T>, act: (arrived: T) => Promise<U | undefined>): Arrivals<U> =>
  arrivals.map(async (arrival) => {
    const arrived = await arrival;
    return arrived && act(arrived);
  });

type Expected = Map<string, (instance: cloud.Instance | undefined) => void>;

/** One call looks at all of them, however many there are. */
function watchUntilRunning(context: Context, awaited: Expected, masterId: string): Promise<void> {
  const { aws, clock, signal, update, setbacks } = context;
  const total = awaited.size;
  const started = new Set<string>();
  const waiting = { clock, signal, onSaw: update, everyMs: SECOND, withinMs: RUNNING_WITHIN_MS };
  return waitFor('the instances to run', waiting, async () => {
    const seen = await cloud.getInstances(aws, [...awaited.keys()]);
    for (const instance of seen.filter((one) => one.state === 'running' || !cloud.isAlive(one))) {
      if (!cloud.isAlive(instance)) {
        const casualty = new CasualtyError(`${instance.id} ended before it ran: ${instance.stateReason}.`);
        if (instance.id === masterId) throw casualty;
        setbacks.push(casualty);
      }
      awaited.get(instance.id)?.(cloud.isAlive(instance) ? instance : undefined);
      awaited.delete(instance.id);
    }
    const stopped = seen.filter(({ id, state }) => state === 'stopped' && !started.has(id)).map(({ id }) => id);
    await cloud.startInstances(aws, stopped);
    stopped.forEach((id) => started.add(id));
    const [late] = awaited.keys();
    if (!late) return done(undefined);
    const state = seen.find(({ id }) => id === late)?.state ?? 'not listed yet';
    return notYet(`${total - awaited.size} of ${total} running; ${late} is ${state}`);
  });
}

const idsOf = (some: readonly cloud.Instance[]): string[] => some.map(({ id }) => id);

/** One that someone has protected makes EC2 refuse the whole call. A spot instance cannot be protected. */
async function terminateMinions(aws: cloud.Aws, all: readonly cloud.Instance[]): Promise<void> {
  try {
    await cloud.terminateInstances(aws, idsOf(all));
  } catch (error) {
    if (!cloud.hasCode(error, 'OperationNotPermitted')) throw error;
    await allEnded([
      cloud.terminateInstances(aws, idsOf(all.filter(({ spot }) => spot))),
      ...all.filter(({ spot }) => !spot).map(({ id }) => cloud.terminateProtected(aws, id)),
    ]);
  }
}

function holds({ instances }: Inventory): Holding[] {
  const left = instances.filter(({ state }) => state !== 'terminated');
  if (left.length === 0) return [];
  const alive = left.filter(cloud.isAlive);
  const others = alive.filter((instance) => !isMaster(instance));
  const destroy = async (aws: cloud.Aws): Promise<void> => {
    // Neither the master nor the minions keep the others billing.
    await allEnded([
      terminateMinions(aws, others),
      ...alive.filter(isMaster).map(({ id }) => cloud.terminateProtected(aws, id)),
    ]);
    await waitForEnd(aws, idsOf(left));
  };
  return [{ what: describeInstances(left.length), destroy }];
}

export const running = step({
  title: 'Instances running',
  needs: { master, minions, masterAddress },
  review: ({ inventory }) =>
    inventory.instances
      .filter((instance) => cloud.isAlive(instance) && instance.state !== 'running')
      .map(({ id, state }) => ({
        code: state === 'pending' ? 'instance-pending' : 'instance-stopped',
        subject: id,
        message: `${id} is ${state}.`,
        change: { action: 'change', what: state === 'pending' ? `Wire ${id} once it runs` : `Start ${id}` },
      })),
  run(context, { master, minions, masterAddress }): Arrivals<cloud.Instance> {
    const awaited: Expected = new Map();
    const arrivals = [master, ...minions].map(async (known) => {
      if (known.state === 'running') return known;
      const seen = await new Promise<cloud.Instance | undefined>((resolve) => awaited.set(known.id, resolve));
      // Tags can trail the instance that they were made with.
      return seen && { ...seen, tags: known.tags };
    });
    const failure = watchUntilRunning(context, awaited, master.id).then(() => new Promise<never>(() => undefined));
    return forEach(
      arrivals.map((arrival) => Promise.race([arrival, failure])),
      async (instance) => {
        if (instance.id !== master.id) return instance;
        const { publicIp } = masterAddress;
        if (!context.store.cluster?.master)
          await context.store.update('cluster', { master: { id: master.id, publicIp } });
        return { ...instance, publicIp };
      },
    );
  },
  parts: (arrivals) => arrivals,
  holds,
});
