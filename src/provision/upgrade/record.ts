// What an upgrade stores. Each write is safe to repeat.
import { addTags, CONSISTENCY_PATIENCE_MS, findInstances, type Instance, required } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { kubernetesOf, ownedBy, withKubernetes } from '../../machines/index.js';
import { atLeast, RENEWAL_FORMAT, type Upgrade } from '../../records/schemas.js';
import type { Store } from '../../records/store.js';
import type { Session } from '../session.js';

// Some of EC2's replicas learn sooner than others.
const AGREEING_SEARCHES = 3;

/** Comes before any master changes. `backedUpAt` is the time of the last backup that is wholly of the old version. */
export function beginUpgrade(store: Store, upgrade: Upgrade, backedUpAt: number): Promise<void> {
  const { versions, settings, upgrade: earlier } = required(store.cluster, 'record');
  const isFirst = !earlier && versions.kubernetes !== upgrade.versions.kubernetes;
  const former = { kubernetes: versions.kubernetes, image: settings.image, until: backedUpAt };
  return store.update('cluster', {
    upgrade,
    format: atLeast(RENEWAL_FORMAT, store.cluster),
    ...(isFirst && { former }),
  });
}

/** It waits, since the `replace` that follows would pass over a master whose tag it does not see, also for a new image. */
async function retag(session: Session, masters: readonly Instance[], kubernetes: string): Promise<void> {
  const { aws, clock, signal, place } = session;
  const isBehind = (master: Instance): boolean => (kubernetesOf(master) ?? kubernetes) !== kubernetes;
  const behind = masters.filter(isBehind);
  if (behind.length === 0) return;
  for (const master of behind) await addTags(aws, [master.id], withKubernetes(master, kubernetes));
  const waiting = { clock, signal, everyMs: SECOND, withinMs: CONSISTENCY_PATIENCE_MS };
  let agreeing = 0;
  await waitFor("EC2's searches to show the masters' version", waiting, async () => {
    const listed = await findInstances(aws, ownedBy(place.name));
    const late = behind.find(({ id }) => listed.some((one) => one.id === id && kubernetesOf(one) !== kubernetes));
    agreeing = late ? 0 : agreeing + 1;
    if (late) return notYet(`${late.id} is not listed with it yet`);
    return agreeing < AGREEING_SEARCHES ? notYet('the next search may still be late') : done(undefined);
  });
}

export async function finishUpgrade(session: Session, store: Store, masters: readonly Instance[]): Promise<void> {
  const { upgrade, settings, master } = required(store.cluster, 'record');
  const { versions, image = settings.image } = required(upgrade, 'upgrade');
  const { kubernetes } = versions;
  await store.update('cluster', {
    versions,
    settings: { ...settings, image },
    master: master && { ...master, kubernetes },
  });
  await retag(session, masters, kubernetes);
  await store.update('cluster', { upgrade: undefined });
}
