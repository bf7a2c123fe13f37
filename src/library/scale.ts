import type { Progress } from '../base/progress.js';
import type { KubeApi } from '../kube/index.js';
import { Fleet, FleetAutoscaler } from '../resources/index.js';

export async function scaleFleet(api: KubeApi, fleet: Fleet, size: number, progress: Progress): Promise<Fleet> {
  const { name, namespace } = fleet.metadata;
  const { items } = await api.list(FleetAutoscaler, { namespace });
  for (const { metadata } of items.filter(({ spec }) => spec.fleetName === name)) {
    progress({ kind: 'notice', text: `The autoscaler ${metadata.name} sizes this fleet, and will change it again.` });
  }
  return api.patch(Fleet, fleet.metadata, { merge: { spec: { replicas: size } } });
}
