import { MINUTE } from '../base/clock.js';
import { done, type Look, notYet } from '../base/wait.js';
import { ifPresent, type KubeApi, type Waiting, waitOnCluster } from '../kube/index.js';
import { conditionOf, Deployment, hasCondition } from '../resources/core/index.js';
import {
  CONTROLLER_NAME,
  CustomResourceDefinition,
  EndedServer,
  Fleet,
  RESOURCES,
  SYSTEM_NAMESPACE,
} from '../resources/index.js';
import { ALLOCATION_API, APIService } from './endpoints.js';
import { advanceRollout } from './rollout.js';

export const CONTROLLER = { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_NAME };

export async function lookAtKinds(api: KubeApi): Promise<Look<void>> {
  for (const kind of [...RESOURCES.map((resource) => resource.kind), EndedServer]) {
    const name = `${kind.plural}.${kind.apiVersion.split('/')[0]}`;
    const definition = await ifPresent(api.get(CustomResourceDefinition, { name }));
    if (!definition || !hasCondition(definition, 'Established')) return notYet(`${name} is not served`);
  }
  return done(undefined);
}

/** What the API server says, rather than what the controller believes: a dry run goes through admission. */
export async function lookAtEndpoints(api: KubeApi): Promise<Look<void>> {
  const containers = [{ name: 'game', image: 'none' }];
  const probe = {
    metadata: { generateName: 'probe-', namespace: SYSTEM_NAMESPACE },
    spec: { template: { spec: { template: { spec: { containers } } } } },
  };
  if (!(await ifPresent(api.create(Fleet, probe as unknown as Fleet, { dryRun: true }))))
    return notYet('not installed');
  const allocation = await ifPresent(api.get(APIService, { name: ALLOCATION_API }));
  const available = allocation && conditionOf(allocation, 'Available');
  return available?.status === 'True'
    ? done(undefined)
    : notYet(available?.message ?? 'the allocation API is not registered');
}

/** Returns once the installed controller takes fleets and allocations, whether it is a pod or a plain process. */
export function waitUntilServing(api: KubeApi, waiting: Waiting): Promise<void> {
  const remedy = `Read its log: kubectl -n ${SYSTEM_NAMESPACE} logs deployment/${CONTROLLER_NAME}`;
  return waitOnCluster('the controller to serve', { withinMs: 5 * MINUTE, remedy, ...waiting }, async () => {
    const deployment = await ifPresent(api.get(Deployment, CONTROLLER));
    const rollout = deployment && (await advanceRollout(api, deployment));
    return rollout?.done === false ? rollout : lookAtEndpoints(api);
  });
}
