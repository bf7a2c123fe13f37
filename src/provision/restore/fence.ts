// What comes before a restored API server may start: no former master is left, and every minion is known.
import {
  addTags,
  CONSISTENCY_PATIENCE_MS,
  deleteVolumeOnceFree,
  findInstances,
  type Instance,
  isAlive,
} from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { reported } from '../../base/progress.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { FENCED_TAG, isFenced, isMaster, ownedBy, terminateMasters, waitForEnd } from '../../machines/index.js';
import { atLeast, type ClusterRecord, RECOVERY_FORMAT } from '../../records/schemas.js';
import type { Store } from '../../records/store.js';
import { isDataDisk } from '../masters/slots.js';
import type { Session } from '../session.js';
import { type Inventory, minionsIn, takeInventory } from '../survey/inventory.js';
import { type Survey, takeSurvey } from '../survey/survey.js';

/** The survey as it will be once the fence stands, so that a plan can be made and checked before anything is ended. */
export function behindFence(survey: Survey, backup: string): Survey {
  const stands = survey.store.cluster?.restore?.phase === 'fenced';
  const fenced = (minion: Instance): Instance =>
    stands ? minion : { ...minion, tags: { ...minion.tags, [FENCED_TAG]: backup } };
  const instances = survey.inventory.instances.map((one): Instance =>
    isMaster(one) ? { ...one, state: 'terminated' } : fenced(one),
  );
  const inventory: Inventory = {
    ...survey.inventory,
    instances,
    volumes: survey.inventory.volumes.filter((one) => !isMaster(one)),
  };
  const machines = { ...survey.machines, instances, cluster: undefined, staleNodes: [] };
  return { ...survey, inventory, machines, cluster: undefined, unreachable: undefined, serving: new Set() };
}

/** The masters go first: a scaler may launch until then, and a master that saw the tags would act on them. */
export async function raiseFence(
  session: Session,
  store: Store,
  before: Inventory,
  backup: string,
  fields?: Partial<ClusterRecord>,
): Promise<void> {
  const { aws, progress } = session;
  // The minions that an earlier try launched have joined nothing.
  const stands = store.cluster?.restore?.phase === 'fenced';
  if (!stands)
    await store.update('cluster', {
      restore: { backup, phase: 'begun' },
      format: atLeast(RECOVERY_FORMAT, store.cluster),
    });
  const count = await reported(progress, 'Fence the minions', async () => {
    await terminateMasters(aws, before.instances);
    const { everything } = await takeSurvey(session, { awaits: 'all' });
    await terminateMasters(aws, everything.instances);
    await waitForEnd(
      aws,
      everything.instances.filter((one) => isMaster(one) && one.state !== 'terminated'),
    );
    const open = minionsIn(everything)
      .filter((minion) => !stands && !isFenced(minion))
      .map(({ id }) => id);
    await addTags(aws, open, { [FENCED_TAG]: backup });
    // A new master would resume from one of these, with no fence.
    const disks = everything.volumes.filter(isDataDisk).map(({ id }) => id);
    for (const id of disks) await deleteVolumeOnceFree(aws, id);
    await untilListed(session, [...open, ...disks]);
    return open.length + everything.instances.filter(isFenced).length;
  });
  const { layout } = store.cluster ?? {};
  const restarted = layout && { ...layout, members: undefined, proxyBalanced: undefined };
  const tagged = stands ? store.cluster?.restore?.tagged : { count, at: session.clock.now() };
  await store.update('cluster', {
    ...fields,
    restore: { backup, phase: 'fenced', tagged },
    layout: restarted,
    retiring: undefined,
  });
}

/** The next plan must see that the minions are fenced and the disks are gone. */
function untilListed({ aws, clock, signal, place }: Session, changed: readonly string[]): Promise<void> {
  const waiting = { clock, signal, everyMs: SECOND, withinMs: CONSISTENCY_PATIENCE_MS };
  return waitFor("EC2's searches to show the fence", waiting, async () => {
    const inventory = await takeInventory(aws, ownedBy(place.name));
    const unchanged = [
      ...minionsIn(inventory).filter((one) => !isFenced(one)),
      ...inventory.volumes.filter(isDataDisk),
    ];
    const late = unchanged.find(({ id }) => changed.includes(id));
    return late ? notYet(`${late.id} is listed as it was`) : done(undefined);
  });
}

/** A search can miss a tag that an earlier one showed, and a minion that the fence leaves out would end its matches. */
export function fencedMinions({ aws, clock, signal, place }: Session, store: Store): Promise<Instance[]> {
  const { count = 0, at = 0 } = store.cluster?.restore?.tagged ?? {};
  const waiting = { clock, signal, everyMs: SECOND, withinMs: 2 * CONSISTENCY_PATIENCE_MS };
  return waitFor("EC2's searches to show the fence", waiting, async () => {
    // After that, one that is missing has ended, and EC2 has forgotten it.
    const hasCaughtUp = clock.now() > at + CONSISTENCY_PATIENCE_MS;
    const tagged = (await findInstances(aws, ownedBy(place.name))).filter(isFenced);
    return tagged.length >= count || hasCaughtUp
      ? done(tagged.filter(isAlive))
      : notYet(`${tagged.length} of ${count}`);
  });
}
