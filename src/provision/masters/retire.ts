// Ends a master that is to be replaced. Its slot is then empty, and the steps fill it as after a loss.
import * as cloud from '../../aws/index.js';
import { KubeUpError } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { masterCountOf } from '../../config/index.js';
import { inSlot, slotOf, tagsFor, terminateMasters } from '../../machines/index.js';
import type { Facts } from '../graph/step.js';
import type { Session } from '../session.js';
import { mastersIn } from '../survey/inventory.js';
import { runOnMaster } from './run-script.js';
import { DATA_DISK_GB, hasData, hasFirstReleaseMaster, slotIn } from './slots.js';

// Only to see whether the call is allowed.
const NO_VOLUME = 'vol-00000000000000000';

/** One at a time. A master that serves goes only while all the others do, and one that holds the only data must answer. */
export function nextToRetire(
  facts: Pick<Facts, 'store' | 'inventory' | 'boots' | 'cluster' | 'serving' | 'retiring'>,
): cloud.Instance | undefined {
  const { store, inventory, boots, cluster, serving, retiring } = facts;
  const all = mastersIn(inventory);
  const due = all.filter(({ id }) => retiring.includes(id));
  if (!hasData(facts)) return due[0];
  if (hasFirstReleaseMaster(facts)) return cluster || !boots ? due[0] : undefined;
  const others = all.filter(({ id }) => !retiring.includes(id));
  const isWhole = all.length >= masterCountOf(store.cluster?.settings ?? {});
  // If none answers, the fault may be ours, so a replacement must be seen to serve before the next one goes.
  if (boots && !cluster) return isWhole && (others.length === 0 || due.length === 1) ? due[0] : undefined;
  const isWell = ({ id, state }: cloud.Instance): boolean => (boots ? serving.has(id) : state === 'running');
  return due.find((master) => !isWell(master)) ?? (isWhole && all.every(isWell) ? due[0] : undefined);
}

/** Comes before any change, since a master that has gone cannot be brought back without that right. */
export async function checkMayAttach({ aws }: Session, facts: Facts): Promise<void> {
  const master = mastersIn(facts.inventory).find(({ id }) => facts.retiring.includes(id));
  if (!master || !hasData(facts)) return;
  await cloud
    .tryAttaching(aws, slotIn(facts.inventory, slotOf(master)).disk?.id ?? NO_VOLUME, master.id)
    .catch(explainAttaching);
}

export const explainAttaching = cloud.explainDenial(
  "A new master must be given the old one's disk.",
  'Add the statement OnlyForReplacingAMaster of docs/iam-policy.json.',
);

/** The master goes on serving from the new disk, so a failure here loses nothing. */
async function moveData(session: Session, facts: Facts, master: cloud.Instance): Promise<void> {
  const { aws, clock } = session;
  const { store, settings, inventory, cluster } = facts;
  const { id, zone = '', rootDevice } = master;
  const fresh = { token: `data-${id}`, zone, sizeGb: DATA_DISK_GB, tags: inSlot(0, tagsFor(settings, 'master')) };
  const known = slotIn(inventory, 0).disk;
  // So that the next command knows to wait for it, however this one ends.
  if (!known) await store.update('recent', { diskAt: clock.now() });
  const disk = known ?? (await cloud.createVolume(aws, fresh).catch(explainAttaching));
  await cloud.attachDataVolume(aws, disk.id, id);
  if (cluster) await runOnMaster(cluster.client, { script: 'move-data', node: id, image: settings.nodeImage }, session);
  await cloud.keepVolume(aws, id, cloud.required(rootDevice, 'root device'));
}

export async function retire(session: Session, facts: Facts, master: cloud.Instance): Promise<void> {
  const { aws, progress } = session;
  const { store, retiring, inventory } = facts;
  const isOnRootDisk = hasFirstReleaseMaster(facts);
  // With several masters, etcd's other members have the data too.
  const isOnlyCopy = hasData(facts) && (facts.layout?.members ?? 1) === 1 && slotOf(master) === 0;
  if (isOnlyCopy && !isOnRootDisk && !slotIn(inventory, 0).disk) {
    throw new KubeUpError(`EC2 lists no data disk of the master ${master.id}, so it was left running.`, {
      remedy: "Give its second disk the cluster's tags again, as its first disk has them.",
    });
  }
  await store.update('cluster', { retiring: [...retiring] });
  if (isOnRootDisk && hasData(facts))
    await reported(progress, `Move the data of ${master.id} to a disk of its own`, () =>
      moveData(session, facts, master),
    );
  await reported(progress, `Terminate the master ${master.id}`, () => terminateMasters(aws, [master]));
}
