// What already leads from a namespace to a master, which admission cannot undo.
import { badInput } from '../../base/errors.js';
import { keyOf, type KubeClient } from '../../kube/index.js';
import { hasFinished, Node, Pod, type PodSpec } from '../../resources/core/index.js';
import { GameServer, LABELS, MASTER_NODES } from '../../resources/index.js';
import { MASTER_TAINT, UNINITIALIZED_TAINT } from '../../resources/placement.js';
import { borrowedAccounts } from './borrowed.js';

/** Kubernetes keeps this prefix for itself, and ours has it too. */
export const isSystemNamespace = (name: string): boolean => name.startsWith('kube-');

const selectsMinions = ({ nodeSelector }: PodSpec): boolean => nodeSelector?.[LABELS.nodeRole] === 'minion';

/** As the policy kube-up-minions-only has it. */
const toleratesMaster = ({ tolerations = [] }: PodSpec): boolean =>
  tolerations.some(
    ({ key, effect }) =>
      (!effect || effect === 'NoSchedule') && (!key || key === MASTER_TAINT || key === UNINITIALIZED_TAINT),
  );

interface Contents {
  readonly masters: readonly Node[];
  readonly pods: readonly Pod[];
  readonly servers: readonly GameServer[];
}

/** A pod on a master could be entered. The others would reach a new master, or their successors would be refused. */
function openRoads({ masters, pods, servers }: Contents): string[] {
  const ofPod = (pod: Pod): string[] => {
    const name = `The pod ${keyOf(pod.metadata)}`;
    if (hasFinished(pod)) return [];
    if (masters.some(({ metadata }) => metadata.name === pod.spec.nodeName)) return [`${name} is on a master.`];
    return toleratesMaster(pod.spec) && !selectsMinions(pod.spec) ? [`${name} tolerates a master's taints.`] : [];
  };
  return [
    ...masters
      .filter(({ spec }) => !spec?.taints?.some(({ key, effect }) => key === MASTER_TAINT && effect === 'NoSchedule'))
      .map(({ metadata }) => `The master ${metadata.name} lacks its taint ${MASTER_TAINT}:NoSchedule. Put that back.`),
    ...pods.flatMap(ofPod),
    ...servers
      .filter(({ spec: { template } }) => template.spec.nodeName && !selectsMinions(template.spec))
      .map(({ metadata }) => `The game server ${keyOf(metadata)} names its node.`),
  ];
}

/** Resolves to the lesser rights that the grant could borrow, in words. */
export async function refuseOpenRoads(
  api: KubeClient,
  namespaces: readonly string[],
  signal?: AbortSignal,
): Promise<string[]> {
  const { items: masters } = await api.list(Node, { ...MASTER_NODES, signal });
  const pods = await Promise.all(namespaces.map((namespace) => api.list(Pod, { namespace, signal })));
  const servers = await Promise.all(namespaces.map((namespace) => api.list(GameServer, { namespace, signal })));
  const roads = openRoads({
    masters,
    pods: pods.flatMap(({ items }) => items),
    servers: servers.flatMap(({ items }) => items),
  });
  const borrowed = await borrowedAccounts(api, namespaces, signal);
  for (const { account, reach } of borrowed) {
    if (reach) roads.push(`The service account ${account} can ${reach}, and the grant could act as it.`);
  }
  if (roads.length === 0)
    return borrowed.flatMap(({ account, roles }) =>
      roles.map((role) => `This grant can act as the service account ${account}, which has ${role}.`),
    );
  throw badInput(
    ['A deploy grant must not reach the masters, and this one could:', ...roads],
    `Nothing was granted. Pick another --namespace, give such pods the nodeSelector ${LABELS.nodeRole}: minion, or narrow such roles.`,
  );
}
