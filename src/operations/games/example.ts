import { MINUTE, SECOND } from '../../base/clock.js';
import { reported } from '../../base/progress.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { EXAMPLE } from '../../install/index.js';
import type { KubeApi } from '../../kube/index.js';
import { fleetReport } from '../../reports/fleets.js';
import { byName } from '../../reports/names.js';
import { serverReport } from '../../reports/servers.js';
import type { ServerReport } from '../../reports/types.js';
import { Fleet, isMatch, isReady, isStarting } from '../../resources/index.js';
import type { OperationContext } from '../context.js';
import { serversOf } from './fleets.js';

/** Waits until the example's fleet is whole, or has all the servers that there is room for. */
export function exampleServers(api: KubeApi, { progress, signal }: OperationContext): Promise<ServerReport[]> {
  const remedy = 'The cluster is up. See why the game is not with `kube-up status`.';
  return reported(progress, 'Example servers Ready', (onSaw) =>
    waitFor('the example game', { everyMs: SECOND / 4, withinMs: 5 * MINUTE, signal, remedy, onSaw }, async () => {
      const fleet = await api.get(Fleet, EXAMPLE, { signal });
      const { size, state, message } = fleetReport(fleet);
      const servers = await serversOf(api, fleet, signal);
      const serving = servers.filter(({ server }) => isReady(server) || isMatch(server));
      const isOnItsWay = servers.some(({ server }) => isStarting(server) && !server.status.reason);
      const isAllThatFits = state === 'stuck' && serving.length > 0 && !isOnItsWay;
      if (serving.length >= size || isAllThatFits) return done(serving.map(serverReport).sort(byName));
      return notYet((state === 'stuck' && message) || `${serving.length} of ${size} Ready`);
    }),
  );
}
