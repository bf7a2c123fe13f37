import type { KubeApi } from '../kube/index.js';
import { Fleet, fleetNameOf, GameServer, hasFailed, LABELS } from '../resources/index.js';
import { fleetReport } from './fleets.js';
import { byName, namesOfObject } from './names.js';
import { pickByPrefix } from './prefix.js';
import type { FleetReport, ServerReport } from './reports.js';

export interface Scope {
  /** Every namespace, if absent. */
  readonly namespace?: string;
  readonly signal?: AbortSignal;
}

export function serverReport(server: GameServer): ServerReport {
  const { metadata, status } = server;
  const isGoing = metadata.deletionTimestamp !== undefined && !hasFailed(server);
  return {
    name: metadata.name,
    namespace: metadata.namespace ?? '',
    fleet: fleetNameOf(server) ?? null,
    state: isGoing ? 'Shutdown' : (status.state ?? 'Creating'),
    message: status.message ?? null,
    address: status.address ?? null,
    ports: (status.ports ?? []).map(({ name = '', port }) => ({ name, port })),
    node: status.nodeName ?? null,
  };
}

export async function serversOf(api: KubeApi, { fleet, ...scope }: Scope & { fleet?: string }): Promise<GameServer[]> {
  const labelSelector = fleet && `${LABELS.fleet}=${fleet}`;
  return (await api.list(GameServer, { ...scope, labelSelector })).items;
}

export async function findFleet(api: KubeApi, typed: string, scope: Scope): Promise<Fleet> {
  return pickByPrefix('fleet', typed, (await api.list(Fleet, scope)).items, namesOfObject);
}

export async function listFleets(api: KubeApi, scope: Scope): Promise<FleetReport[]> {
  return (await api.list(Fleet, scope)).items.map(fleetReport).sort(byName);
}

export async function listServers(api: KubeApi, typedFleet: string | undefined, scope: Scope): Promise<ServerReport[]> {
  const fleet = typedFleet === undefined ? undefined : (await findFleet(api, typedFleet, scope)).metadata;
  const servers = await serversOf(api, { ...scope, ...(fleet && { fleet: fleet.name, namespace: fleet.namespace }) });
  return servers.map(serverReport).sort(byName);
}
