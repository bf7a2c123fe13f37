// Chooses the minions, has their links tried, and removes what was made for that.
import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { systemClock } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { anySignal } from '../../base/signals.js';
import { CONTROLLER } from '../../install/readiness.js';
import { ifPresent, type KubeApi } from '../../kube/index.js';
import type { NetworkSurvey } from '../../provision/index.js';
import { FENCE, fenceIn } from '../../reports/fence.js';
import { ConfigMap, Deployment, isNodeReady, Node } from '../../resources/core/index.js';
import { isMasterNode } from '../../resources/index.js';
import { Games } from './games.js';
import { nameOf, whyClosed } from './minions.js';
import type { Run } from './objects.js';
import type { MinionSeen, Observation, Skipped } from './observation.js';
import { removeLeftovers, removeRun } from './remove.js';
import { limitsFor, type Trying, tryLinks } from './try-links.js';

export async function observe(api: KubeApi, trying: Trying): Promise<Observation> {
  const { names, signal } = trying;
  await removeLeftovers(api, systemClock.now(), signal);
  const [{ items: nodes }, controller, fence] = await Promise.all([
    api.list(Node, { signal }),
    ifPresent(api.get(Deployment, CONTROLLER, { signal })),
    ifPresent(api.get(ConfigMap, FENCE, { signal })),
  ]);
  // The cluster's nodeImage, which each node has for its agent or its controller.
  const image = controller?.spec.template.spec.containers[0]?.image;
  if (!image) throw new KubeUpError('The cluster has no controller yet.', { remedy: 'Finish it with `kube-up up`.' });

  const minions = nodes.filter((node) => !isMasterNode(node));
  const open = minions.filter((node) => !whyClosed(node));
  const master = nodes.filter(isMasterNode).find(isNodeReady);
  const { lifetimeMs } = limitsFor(trying, open.length);
  const run = { id: randomBytes(4).toString('hex'), image, startedAt: systemClock.now(), lifetimeMs };
  const tried =
    open.length > 0
      ? await withGames(api, run, trying, (games, stop) =>
          tryLinks(api, games, run, { open, master }, { ...trying, signal: stop }),
        )
      : { minions: [] };

  // The later entries know more.
  const seen = new Map<string, MinionSeen>();
  for (const minion of [
    ...machinesOf(await trying.survey),
    ...minions.map((node) => ({ node: nameOf(node), skipped: whyClosed(node) ?? '' })),
    ...[...fenceIn(fence).keys()].map((node) => ({ node, skipped: 'it was fenced by a restore' })),
    ...tried.minions,
  ]) {
    seen.set(minion.node, minion);
  }
  return { ...tried, names, minions: [...seen.values()].sort((a, b) => a.node.localeCompare(b.node, 'en')) };
}

const machinesOf = (survey: NetworkSurvey | undefined): Skipped[] =>
  (survey?.machines ?? [])
    .filter(({ role }) => role === 'minion')
    .map(({ id, state }) => ({ node: id, skipped: state === 'running' ? 'it has not joined' : `it is ${state}` }));

async function withGames<T>(
  api: KubeApi,
  run: Run,
  { progress, signal }: Trying,
  work: (games: Games, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const end = new AbortController();
  const stop = anySignal(end.signal, signal);
  setMaxListeners(0, stop);
  const games = new Games(api, run, stop);
  const following = games.follow();
  try {
    return await work(games, stop);
  } finally {
    end.abort();
    await following;
    await reported(progress, 'Games removed', (update) => removeRun(api, run, update)).catch((error: unknown) => {
      const outlook = `What is left ends by itself within ${formatDuration(run.lifetimeMs)}, or a later check removes it.`;
      progress({ kind: 'notice', text: `Not every game of the check has gone (${messageOf(error)}). ${outlook}` });
    });
  }
}
