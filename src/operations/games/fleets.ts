import type { Progress } from '../../base/progress.js';
import type { KubeApi, Ref } from '../../kube/index.js';
import { fleetReport } from '../../reports/fleets.js';
import { byName, namesOfObject } from '../../reports/names.js';
import { type FleetMember, serverReport } from '../../reports/servers.js';
import type { FleetReport, ServerReport } from '../../reports/types.js';
import { autoscalersFor, Fleet, FleetAutoscaler } from '../../resources/index.js';
import { type Scope, serversWithFleets } from '../owners.js';
import { pickByPrefix } from '../prefix.js';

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

export async function autoscalersOf(api: KubeApi, fleet: Ref, signal?: AbortSignal): Promise<FleetAutoscaler[]> {
  const { items } = await api.list(FleetAutoscaler, { namespace: fleet.namespace, signal });
  return autoscalersFor(fleet, items);
}

export async function scaleFleet(
  api: KubeApi,
  fleet: Fleet,
  size: number,
  progress: Progress,
  { dryRun, signal }: { readonly dryRun?: boolean; readonly signal?: AbortSignal } = {},
): Promise<Fleet> {
  for (const { metadata } of await autoscalersOf(api, fleet.metadata, signal)) {
    progress({ kind: 'notice', text: `The autoscaler ${metadata.name} sizes this fleet, and will change it again.` });
  }
  return api.patch(Fleet, fleet.metadata, { merge: { spec: { replicas: size } } }, { dryRun, signal });
}
