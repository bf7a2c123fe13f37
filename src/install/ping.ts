import { done, notYet } from '../base/wait.js';
import { ifPresent, type KubeApi, type Waiting, waitOnCluster } from '../kube/index.js';
import type { Problem } from '../reports/types.js';
import { isNodeReady, Node, Pod } from '../resources/core/index.js';
import { MASTER_NODES, SYSTEM_NAMESPACE } from '../resources/index.js';
import { DaemonSet } from './dns-plan.js';
import { describePod, isServing } from './rollout.js';

const PING = { namespace: SYSTEM_NAMESPACE, name: 'kube-up-ping' };
const REMEDY = `Read its log: kubectl -n ${PING.namespace} logs daemonset/${PING.name} --all-containers`;

/** One for each Ready master on which the current version does not run. */
export async function pingProblems(api: KubeApi): Promise<Problem[]> {
  const [set, pods, masters] = await Promise.all([
    ifPresent(api.get(DaemonSet, PING)),
    api.list(Pod, { namespace: PING.namespace, labelSelector: `app=${PING.name}` }),
    api.list(Node, MASTER_NODES),
  ]);
  if (!set) return [];
  const version = set.metadata.annotations?.['deprecated.daemonset.template.generation'];
  const current = pods.items.filter(({ metadata }) => metadata.labels?.['pod-template-generation'] === version);
  return masters.items.filter(isNodeReady).flatMap(({ metadata: { name } }) => {
    const pod = current.find(({ spec }) => spec.nodeName === name);
    if (pod && isServing(pod)) return [];
    const message = `The ping service does not run on the master ${name}: ${describePod(pod)}`;
    return { code: 'ping-down', subject: name, message, remedy: REMEDY };
  });
}

export function waitForPing(api: KubeApi, waiting: Waiting): Promise<void> {
  return waitOnCluster('the ping service', { remedy: REMEDY, ...waiting }, async () => {
    const [problem] = await pingProblems(api);
    return problem ? notYet(problem.message) : done(undefined);
  });
}
