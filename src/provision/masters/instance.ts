// Gives each slot an instance: the first one, or one that takes over from a master that has ended.
import * as cloud from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { DeadlineError, KubeUpError, messageOf } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { architectureOf, masterCountOf } from '../../config/index.js';
import * as machines from '../../machines/index.js';
import { atLeast, type Layout, RECOVERY_FORMAT } from '../../records/schemas.js';
import { inputFor } from '../graph/resource.js';
import { type Facts, type Finding, step, type StepContext, will } from '../graph/step.js';
import { routeTable } from '../network/route-table.js';
import { launchSiteOf, records } from '../records.js';
import { unfinishedRestore } from '../restore/unfinished.js';
import { notice } from '../session.js';
import { unfinishedUpgrade, withUpgrade } from '../upgrade/unfinished.js';
import { masterAddresses, masterInterfaces } from './address.js';
import { lostMaster } from './lost.js';
import { explainAttaching } from './retire.js';
import {
  DATA_DISK_GB,
  hasData,
  hasFirstReleaseMaster,
  isDataDisk,
  MASTER_DISK_GB,
  masterName,
  type Slot,
  slotsIn,
  startOf,
} from './slots.js';

export interface Master extends cloud.Instance {
  /** Its slot's Elastic IP, which the instance may not show yet. */
  readonly publicIp: string;
  /** The disk that it must be given, once it runs. */
  readonly awaitedDisk?: string;
}

const needsDisk = (facts: Facts, { instance, disk }: Slot): boolean =>
  facts.layout !== undefined &&
  hasData(facts) &&
  disk !== undefined &&
  !instance?.hasDataDisk &&
  disk.attachment?.instanceId !== instance?.id;

function* review(facts: Facts): Iterable<Finding> {
  const { settings, inventory, retiring } = facts;
  const [unfinished, lost] = [unfinishedRestore(facts.store.cluster), lostMaster(facts)];
  if (unfinished) yield unfinished;
  if (lost) {
    yield lost;
    return;
  }
  const upgrading = unfinishedUpgrade(facts.store.cluster);
  if (upgrading) yield upgrading;
  for (const slot of slotsIn(inventory, masterCountOf(settings))) {
    const { number, instance, disk } = slot;
    const name = masterName(number, settings);
    const what = `${name} (${settings.masterType})`;
    if (!instance) {
      const subject = name.toLowerCase();
      const isKept = disk && hasData(facts);
      const message = isKept
        ? `${name === 'Master' ? 'The master' : name} is gone. Its data is safe on the disk ${disk.id}.`
        : `${name === 'Master' ? 'The master' : name} has not been launched.`;
      yield {
        code: 'master-missing',
        subject,
        message,
        ...will('create', isKept ? `${what}, on the disk ${disk.id}` : what),
      };
    } else if (retiring.includes(instance.id)) {
      const moved = hasFirstReleaseMaster(facts) ? ', once its data is on a disk of its own' : '';
      const change = will('change', `Replace the master ${instance.id} with a new ${settings.masterType}${moved}`);
      yield {
        code: 'master-outdated',
        subject: instance.id,
        message: `The master ${instance.id} has yet to be replaced.`,
        ...change,
      };
    } else if (disk && needsDisk(facts, slot)) {
      const message = `The master ${instance.id} has not been given its disk ${disk.id}.`;
      yield {
        code: 'disk-detached',
        subject: disk.id,
        message,
        ...will('change', `Attach ${disk.id} to ${instance.id}`),
      };
    }
  }
}

/** A first-release cluster gets a layout along with its next master, unless that is its first. */
function nextLayout(context: StepContext, interfaces: readonly cloud.NetworkInterface[]): Layout | undefined {
  const isDue = !hasFirstReleaseMaster(context) && (hasData(context) || interfaces.length > 1);
  const layout = context.layout ?? (isDue ? { sliced: false, addresses: [] } : undefined);
  if (!layout) return undefined;
  const addresses = [...interfaces.map(({ privateIp }) => privateIp), ...layout.addresses.slice(interfaces.length)];
  const isLonger = addresses.length > Math.max(1, layout.addresses.length);
  return { ...layout, addresses, ...(isLonger && { addressesSince: Math.floor(context.clock.now()) }) };
}

async function launchInto(
  context: StepContext,
  slot: Slot,
  place: { interfaceId: string; publicIp: string; clientCaCert: string },
): Promise<Master> {
  const { aws, store, settings, catalog, inventory, machines: seen } = context;
  const { number, disk } = slot;
  // EC2 frees the interface and the disk only then, so two masters never run on one.
  const former = inventory.instances.filter((one) => machines.isMaster(one) && machines.slotOf(one) === number);
  await machines.waitForEnd(
    aws,
    former.filter(({ state }) => state !== 'terminated'),
  );
  const kept = hasData(context) ? disk : undefined;
  const holder = disk?.attachment?.instanceId;
  // One that is on an instance which no search shows yet is that instance's own.
  const isFree = !holder || former.some(({ id }) => id === holder);
  if (disk && !kept && isFree) await cloud.deleteVolumeOnceFree(aws, disk.id);

  const site = { ...withUpgrade(launchSiteOf(store, settings), store.cluster), aws };
  const image = await catalog.image(site, architectureOf(settings.masterType));
  const order = {
    role: 'master',
    slot: number,
    start: startOf(context, number),
    elects: masterCountOf(settings) > 1,
    diskGb: Math.max(MASTER_DISK_GB, image.diskGb),
    dataDiskGb: site.masterAddresses && !kept ? DATA_DISK_GB : undefined,
    network: { interfaceId: place.interfaceId },
    masterPublicIp: place.publicIp,
    clientCaCert: place.clientCaCert,
  } as const;
  const launches = seen.launches.filter((one) => (one.slot ?? 0) === number);
  const unanswered = machines.launchToRepeat({ ...seen, launches }, undefined, 1);
  const [repeated] = unanswered ? await machines.repeatLaunch(site, order, unanswered) : [];
  // The first call may have launched one that no search shows yet, so the command must look again.
  if (!repeated && site.launches().some(({ token }) => token === unanswered?.token)) throw masterEnded(undefined);
  const instance = repeated ?? (await machines.launch(site, order, { count: 1, type: settings.masterType, image }))[0];
  return { ...cloud.required(instance, 'instance'), publicIp: place.publicIp, awaitedDisk: kept?.id };
}

export const masters = step({
  title: 'Master',
  needs: { records, masterInterfaces, masterAddresses, routeTable },
  review,
  async run(context, { records: { clientCaCert }, masterInterfaces, masterAddresses }) {
    const { store, inventory, settings } = context;
    const layout = nextLayout(context, masterInterfaces);
    if (layout) await store.update('cluster', { layout, format: atLeast(RECOVERY_FORMAT, store.cluster) });
    const all: Master[] = [];
    const failures: unknown[] = [];
    for (const slot of slotsIn(inventory, layout ? masterCountOf(settings) : 1)) {
      const { publicIp } = inputFor(masterAddresses, slot.number);
      if (slot.instance) {
        all.push({ ...slot.instance, publicIp, awaitedDisk: needsDisk(context, slot) ? slot.disk?.id : undefined });
        continue;
      }
      const { id: interfaceId } = inputFor(masterInterfaces, slot.number);
      try {
        all.push(await launchInto(context, slot, { interfaceId, publicIp, clientCaCert }));
      } catch (error) {
        // Its zone may be down, and the other masters may be enough.
        const isZonal = cloud.isOutOfCapacity(error) || error instanceof DeadlineError;
        if (!isZonal || !hasData(context) || startOf(context, slot.number) !== 'join') throw error;
        notice(context, `${masterName(slot.number, settings)} cannot be launched now. ${messageOf(error)}`);
        failures.push(error);
      }
    }
    if (failures.length > 0 && all.length <= (layout?.members ?? 1) / 2) throw failures[0];
    if (failures.length > 0)
      notice(context, 'Until there are three masters, the cluster stops if any one of them is lost.');
    return all;
  },
  // Those in use too: the instances go first, and a later search might miss a disk that this one shows.
  holds: ({ volumes }) =>
    volumes
      .filter(isDataDisk)
      .map(({ id }) => ({ what: `Data disk ${id}`, destroy: (aws) => cloud.deleteVolumeOnceFree(aws, id) })),
});

/** The command launches one more before it gives up. */
export class MasterEndedError extends KubeUpError {}

export function masterEnded(instance: cloud.Instance | undefined, hasRun = false): MasterEndedError {
  if (!instance) return new MasterEndedError('EC2 lists no master.');
  return new MasterEndedError(
    `The master ${instance.id} ended${hasRun ? '' : ' before it ran'}: ${instance.stateReason}.`,
  );
}

async function untilRunning(context: StepContext, master: Master): Promise<Master> {
  const { id, clientToken, publicIp, awaitedDisk } = master;
  const running = await waitFor(
    'the master to run',
    { ...context, everyMs: SECOND, withinMs: machines.BOOT_MS },
    async () => {
      const [seen] = master.state === 'running' ? [master] : await cloud.getInstances(context.aws, [id]);
      if (seen && !cloud.isAlive(seen)) throw masterEnded(seen);
      return seen?.state === 'running' ? done(seen) : notYet(`${id} is ${seen?.state ?? 'not listed yet'}`);
    },
  );
  if (awaitedDisk && !running.hasDataDisk)
    await context.relock(context, ({ aws }) => cloud.attachDataVolume(aws, awaitedDisk, id)).catch(explainAttaching);
  // Tags can trail the instance that they were made with.
  return { ...running, tags: master.tags, clientToken, publicIp };
}

/** The instances of all the masters, once each runs and has its disk. */
export const mastersRunning = step({
  title: 'Masters running',
  needs: { masters },
  quiet: true,
  async run(context, { masters }): Promise<readonly Master[]> {
    const running: Master[] = [];
    for (const master of masters) running.push(await untilRunning(context, master));
    const first = running.find((master) => machines.slotOf(master) === 0);
    if (first && context.store.cluster?.master?.id !== first.id) {
      await context.relock(context, (_, store) =>
        store.update('cluster', { master: { ...store.cluster?.master, id: first.id, publicIp: first.publicIp } }),
      );
    }
    return running;
  },
});
