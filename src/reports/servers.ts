import type { OwnerReference } from '../base/kube-object.js';
import { type GameServer, hasFailed } from '../resources/index.js';
import type { ServerReport } from './types.js';

export interface FleetMember {
  readonly server: GameServer;
  readonly fleet: OwnerReference | undefined;
}

export function serverReport({ server, fleet }: FleetMember): ServerReport {
  const { metadata, status } = server;
  const isGoing = metadata.deletionTimestamp !== undefined && !hasFailed(server);
  return {
    name: metadata.name,
    namespace: metadata.namespace ?? '',
    fleet: fleet?.name ?? null,
    state: isGoing ? 'Shutdown' : (status.state ?? 'Creating'),
    message: status.message ?? null,
    address: status.address || null,
    ports: (status.ports ?? []).map(({ name = '', port }) => ({ name, port })),
    node: status.nodeName || null,
  };
}
