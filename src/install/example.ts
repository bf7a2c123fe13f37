import { readTemplate } from '../base/package-files.js';
import { done } from '../base/wait.js';
import { DEFAULT_NODE_IMAGE } from '../config/defaults.js';
import { ifPresent, type KubeApi, type Waiting, waitOnCluster } from '../kube/index.js';
import type { ConfigMap } from '../resources/core/index.js';
import { Fleet } from '../resources/index.js';
import { applyInOrder, outOfDate } from './apply.js';
import { manifestsIn } from './objects.js';

export const EXAMPLE = { namespace: 'default', name: 'example' };

/** Starts the example game. A fleet of that name is the user's from then on, and is left as it is. */
export function applyExample(api: KubeApi, { nodeImage }: { nodeImage: string }, waiting: Waiting): Promise<void> {
  const game: ConfigMap = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { ...EXAMPLE, name: 'example-game' },
    data: { 'game.mjs': readTemplate('example/game.mjs') },
  };
  const [fleet] = manifestsIn('example/fleet.yaml', { [DEFAULT_NODE_IMAGE]: nodeImage }) as [Fleet];
  return waitOnCluster('the example to be accepted', waiting, async () => {
    if (await ifPresent(api.get(Fleet, EXAMPLE))) return done(undefined);
    await applyInOrder(api, await outOfDate(api, [game]), waiting.signal);
    await api.apply(Fleet, { ...fleet, metadata: { ...fleet.metadata, ...EXAMPLE } });
    return done(undefined);
  });
}
