import type { Progress } from '../base/progress.js';
import type { KubeApi, Ref } from '../kube/index.js';
import { Fleet, FleetAutoscaler } from '../resources/index.js';

export async function autoscalersOf(api: KubeApi, fleet: Ref, signal?: AbortSignal): Promise<FleetAutoscaler[]> {
  const { items } = await api.list(FleetAutoscaler, { namespace: fleet.namespace, signal });
  return items.filter(({ spec }) => spec.fleetName === fleet.name);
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
