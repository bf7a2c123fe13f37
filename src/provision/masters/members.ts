// Brings the other masters in, once one serves.
import { deleteVolumeOnceFree, type Instance, isAlive, required, type Volume } from '../../aws/index.js';
import { masterCountOf } from '../../config/index.js';
import { isMaster } from '../../machines/index.js';
import { type Facts, type Finding, step, will } from '../graph/step.js';
import { mastersIn } from '../survey/inventory.js';
import { serverAt } from './access.js';
import { anyMaster, clientFor } from './api.js';
import { replaceRemedy, untilServing } from './boot-watch.js';
import type { Contents } from './hand-over.js';
import { mastersRunning } from './instance.js';
import { runOnMaster } from './run-script.js';
import { isDataDisk } from './slots.js';

/** Those that have served and now do not, while another does. Their zone may be cut off, so nobody waits for them. */
export const silentMasters = ({
  inventory,
  cluster,
  serving,
}: Pick<Facts, 'inventory' | 'cluster' | 'serving'>): Instance[] =>
  mastersIn(inventory).filter(({ id, state }) => state === 'running' && cluster?.nodes.has(id) && !serving.has(id));

/** The root disk that a first-release master left behind, or is about to. */
function formerRootDisks({ inventory, store }: Facts): Volume[] {
  // The layout may be newer than the survey.
  if (store.cluster?.layout?.sliced !== false) return [];
  const ended = new Set(inventory.instances.filter((one) => !isAlive(one)).map(({ id }) => id));
  const isLeft = ({ state, attachment }: Volume): boolean =>
    state === 'available' || ended.has(attachment?.instanceId ?? '');
  return inventory.volumes.filter((one) => isMaster(one) && isLeft(one) && !isDataDisk(one));
}

function* review(facts: Facts): Iterable<Finding> {
  const { cluster, inventory, serving, layout, settings } = facts;
  if (!cluster) return;
  for (const { id: subject } of silentMasters(facts)) {
    const message = `The master ${subject} does not serve. The others do, but the cluster would not survive losing one more.`;
    const remedy = `If its zone is cut off, it comes back by itself. ${replaceRemedy(subject)}`;
    yield { code: 'master-unhealthy', subject, message, remedy, tolerated: true };
  }
  if (layout && serving.size === masterCountOf(settings) && serving.size > (layout.members ?? 1)) {
    const subject = mastersIn(inventory).at(-1)?.id ?? 'master';
    const message = 'The records do not say yet that every master has joined.';
    yield { code: 'masters-unrecorded', subject, message, ...will('change', 'Record that every master has joined') };
  }
  for (const { id: subject } of formerRootDisks(facts)) {
    const message = `The disk ${subject} of a former master is no longer needed.`;
    yield { code: 'resource-spare', subject, message, ...will('delete', `Volume ${subject} of a former master`) };
  }
}

export const mastersServing = step({
  title: 'Every master serving',
  needs: { anyMaster, masters: mastersRunning },
  review,
  async run(context, { anyMaster: { api, store }, masters }) {
    const { settings } = context;
    const source = required(
      masters.find(({ publicIp }) => serverAt(publicIp) === api.connection.server),
      'master that serves',
    );
    const job = { script: 'share-keys', node: source.id, image: settings.nodeImage } as const;
    let shared: Promise<Contents> | undefined;
    const contents = (): Promise<Contents> =>
      (shared ??= runOnMaster(api, job, context).then((text) => ({ keys: JSON.parse(text) as Contents['keys'] })));

    const silent = new Set(silentMasters(context).map(({ id }) => id));
    const awaited = masters.filter(({ id }) => id !== source.id && !context.serving.has(id) && !silent.has(id));
    // One at a time, as etcd takes them.
    for (const master of awaited)
      await untilServing(context, master, await clientFor(context, store, master), contents);

    const members = silent.size === 0 ? masters.length : 0;
    const disks = formerRootDisks(context);
    if (members <= (store.cluster?.layout?.members ?? 1) && disks.length === 0) return;
    await context.relock(context, async ({ aws }, fresh) => {
      const { layout } = fresh.cluster ?? {};
      if (layout && members > (layout.members ?? 1)) await fresh.update('cluster', { layout: { ...layout, members } });
      for (const { id } of disks) await deleteVolumeOnceFree(aws, id);
    });
  },
});
