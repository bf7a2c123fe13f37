import { setMaxListeners } from 'node:events';
import { SECOND, systemClock } from '../../base/clock.js';
import type { Kind, KubeObject } from '../../base/kube-object.js';
import { counted } from '../../base/text.js';
import { done, notYet } from '../../base/wait.js';
import { ifPresent, type KubeApi, waitOnCluster, writeEach } from '../../kube/index.js';
import { hasFinished, Pod } from '../../resources/core/index.js';
import { GameServer } from '../../resources/index.js';
import { hasExpired, madeBy, type Run } from './objects.js';

const REMOVAL_MS = 30 * SECOND;

/** Deletes those that are chosen, and returns them. A game's pod lacks our label, and goes before its server. */
async function remove(
  api: KubeApi,
  run: Run | undefined,
  isChosen: (object: KubeObject) => boolean,
  signal?: AbortSignal,
): Promise<KubeObject[]> {
  const removeEach = async (kind: Kind): Promise<KubeObject[]> => {
    const chosen = (await api.list(kind, { ...madeBy(run), signal })).items.filter(isChosen);
    const living = chosen.filter(({ metadata }) => !metadata.deletionTimestamp);
    await writeEach(living, ({ metadata }) => ifPresent(api.delete(kind, metadata, { signal })));
    return chosen;
  };
  return [...(await removeEach(GameServer)), ...(await removeEach(Pod))];
}

/** What a killed check left. One that is still running keeps its own. */
export async function removeLeftovers(api: KubeApi, now: number, signal?: AbortSignal): Promise<void> {
  const isOver = (object: KubeObject): boolean => object.kind === Pod.kind && hasFinished(object as Pod);
  await remove(api, undefined, (object) => hasExpired(object, now) || isOver(object), signal);
}

/** It takes no signal, since it is what follows Ctrl-C. */
export function removeRun(api: KubeApi, run: Run, onSaw: (saw: string) => void): Promise<void> {
  const waiting = { clock: systemClock, withinMs: REMOVAL_MS, onSaw };
  // Calls to an API server that is away must not outlast the wait by much.
  const timeout = AbortSignal.timeout(REMOVAL_MS + 5 * SECOND);
  setMaxListeners(0, timeout);
  return waitOnCluster("the check's games to go", waiting, async () => {
    const [first, ...others] = await remove(api, run, () => true, timeout);
    return first ? notYet(`${counted(others.length + 1, 'is', 'are')} stopping`) : done(undefined);
  });
}
