import type { KubeApi } from '../kube/index.js';
import { Fleet, hasFailed } from '../resources/index.js';
import { fleetReport } from './fleets.js';
import { byName, namesOfObject } from './names.js';
import { type FleetMember, type Scope, serversWithFleets } from './owners.js';
import { pickByPrefix } from './prefix.js';
import type { FleetReport, ServerReport } from './reports.js';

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

export async function serversOf(api: KubeApi, { metadata }: Fleet, signal?: AbortSignal): Promise<FleetMember[]> {
  const all = await serversWithFleets(api, { namespace: metadata.namespace, signal });
  return all.filter(({ fleet }) => fleet?.uid === metadata.uid);
}

export async function findFleet(api: KubeApi, typed: string, scope: Scope): Promise<Fleet> {
  return pickByPrefix('fleet', typed, (await api.list(Fleet, scope)).items, namesOfObject);
}

export async function listFleets(api: KubeApi, scope: Scope): Promise<FleetReport[]> {
  return (await api.list(Fleet, scope)).items.map(fleetReport).sort(byName);
}

export async function listServers(api: KubeApi, typedFleet: string | undefined, scope: Scope): Promise<ServerReport[]> {
  const fleet = typedFleet === undefined ? undefined : await findFleet(api, typedFleet, scope);
  const servers = await (fleet ? serversOf(api, fleet, scope.signal) : serversWithFleets(api, scope));
  return servers.map(serverReport).sort(byName);
}
