// Fleets that come and go would leave their metrics' series behind for good, if nothing removed them.
import type { View } from '../kube/index.js';
import { type Fleet, fleetNameOf, type GameServer } from '../resources/index.js';

/** Has `forget` called once a fleet and its last server are gone, after the change handlers that were added before. */
export type OnFleetGone = (forget: (name: string, namespace: string) => void) => void;

/** The fleet's own deletion is too early: a server that is being made or allocated just then is still counted. */
export function goneFleets({ fleets, servers }: { fleets: View<Fleet>; servers: View<GameServer> }): OnFleetGone {
  const byFleet = servers.index((server) => `${server.metadata.namespace}/${fleetNameOf(server)}`);
  const isGone = (key: string): boolean => !fleets.get(key) && byFleet.count(key) === 0;
  return (forget) => {
    function forgetIfGone(namespace = '', name = ''): void {
      if (name && isGone(`${namespace}/${name}`)) forget(name, namespace);
    }
    fleets.onChange((fleet, after) => !after && forgetIfGone(fleet?.metadata.namespace, fleet?.metadata.name));
    servers.onChange(
      (server, after) => server && !after && forgetIfGone(server.metadata.namespace, fleetNameOf(server)),
    );
  };
}
