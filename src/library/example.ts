import { MINUTE, SECOND } from '../base/clock.js';
import { reported } from '../base/progress.js';
import { done, notYet, waitFor } from '../base/wait.js';
import { EXAMPLE } from '../install/index.js';
import type { KubeApi } from '../kube/index.js';
import { isMatch, isReady, isStarting } from '../resources/index.js';
import type { Context } from './context.js';
import type { ServerReport } from './reports.js';
import { byName, serverReport, serversOf } from './servers.js';

/** Waits until the example can be played, and no more of its servers are about to start. */
export function exampleServers(api: KubeApi, { progress, signal }: Context): Promise<ServerReport[]> {
  const remedy = 'The cluster is up. See why the game is not with `kube-up status`.';
  return reported(progress, 'Example servers Ready', (onSaw) =>
    waitFor('the example game', { everyMs: SECOND / 4, withinMs: 5 * MINUTE, signal, remedy, onSaw }, async () => {
      const servers = await serversOf(api, { namespace: EXAMPLE.namespace, fleet: EXAMPLE.name, signal });
      const serving = servers.filter((server) => isReady(server) || isMatch(server));
      // Servers that wait for a free port or a node may wait for good.
      const isOnItsWay = servers.some((server) => isStarting(server) && !server.status.reason);
      if (serving.length === 0 || isOnItsWay) return notYet(`${serving.length} of ${servers.length} Ready`);
      return done(serving.map(serverReport).sort(byName));
    }),
  );
}
