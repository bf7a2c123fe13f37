// Gives the new master its backup, and clears the former nodes out of that before anything can act on them.
import { stringify } from 'yaml';
import { type Instance, required } from '../../aws/index.js';
import { done } from '../../base/wait.js';
import {
  formatKubeconfig,
  ifPresent,
  type KubeApi,
  type KubeClient,
  waitOnCluster,
  writeEach,
} from '../../kube/index.js';
import { FENCE, fenceData } from '../../reports/fence.js';
import { ConfigMap, Node, Pod } from '../../resources/core/index.js';
import { GameServer, isReplaceable } from '../../resources/index.js';
import type { StepContext } from '../graph/step.js';
import { untilServing } from '../masters/boot-watch.js';
import type { Master } from '../masters/instance.js';
import { fencedMinions } from './fence.js';

/**
 * The API server's authorizers, as files beside its keys. A kubelet that is refused keeps its pods, where one that is
 * answered ends each pod that the backup lacks. It goes by name, since a later minion may get a fenced one's address.
 */
function fenceFiles(ids: readonly string[]): Record<string, string> {
  const names = JSON.stringify(ids);
  const nodeOfPod = "request.extra['authentication.kubernetes.io/node-name']";
  const expression =
    `(request.user.startsWith('system:node:') && request.user.substring(12) in ${names}) || ` +
    `(has(request.extra) && 'authentication.kubernetes.io/node-name' in request.extra && ${nodeOfPod}.exists(name, name in ${names}))`;
  // No authorizer denies by itself, so this is a webhook that never answers.
  const webhook = {
    timeout: '1s',
    subjectAccessReviewVersion: 'v1',
    matchConditionSubjectAccessReviewVersion: 'v1',
    failurePolicy: 'Deny',
    connectionInfo: { type: 'KubeConfigFile', kubeConfigFile: '/etc/kubernetes/pki/fence-webhook.yaml' },
    matchConditions: [{ expression }],
  };
  const authorizers = [
    ...(ids.length > 0 ? [{ type: 'Webhook', name: 'fence', webhook }] : []),
    { type: 'Node', name: 'node' },
    { type: 'RBAC', name: 'rbac' },
  ];
  return {
    'fence.yaml': stringify({
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'AuthorizationConfiguration',
      authorizers,
    }),
    'fence-webhook.yaml': formatKubeconfig('fence', { server: 'https://127.0.0.1:1' }),
  };
}

/** Safe to repeat. With its Node and its pod gone, the controller hands out no server of the backup. */
async function clearFormerNodes(api: KubeApi, master: string, fenced: readonly Instance[]): Promise<void> {
  const data = fenceData(fenced.map(({ id, privateIp = '' }) => [id, { address: privateIp }]));
  // What the agents said before the backup may no longer hold.
  await ifPresent(api.delete(ConfigMap, FENCE));
  await api.create(ConfigMap, { metadata: FENCE, data });
  const isFormer = (name: string | undefined): boolean => name !== undefined && name !== master;
  const { items: nodes } = await api.list(Node);
  await writeEach(
    nodes.filter(({ metadata }) => isFormer(metadata.name)),
    ({ metadata }) => ifPresent(api.delete(Node, metadata)),
  );
  // One that was still starting would get a pod, under the name of what may be a match by now.
  const servers = (await ifPresent(api.list(GameServer)))?.items.filter(isReplaceable) ?? [];
  await writeEach(servers, ({ metadata }) => ifPresent(api.delete(GameServer, metadata)));
  const { items: pods } = await api.list(Pod);
  await writeEach(
    pods.filter(({ spec }) => isFormer(spec.nodeName)),
    ({ metadata }) => ifPresent(api.delete(Pod, metadata, { gracePeriodSeconds: 0 })),
  );
}

/** No controller runs meanwhile, since the master is admitted only afterwards. */
export async function loadBackup(context: StepContext, master: Master, client: KubeClient): Promise<KubeClient> {
  const { keys, snapshot } = required(context.backup, 'backup to restore');
  const fenced = await fencedMinions(context, context.store);
  const contents = { keys: { ...keys, ...fenceFiles(fenced.map(({ id }) => id)) }, snapshot };
  await untilServing(context, master, client, () => Promise.resolve(contents));
  await context.relock(context, async (locked, store) => {
    const { restore } = store.cluster ?? {};
    // Another `restore` has got further, and the Nodes may be new ones.
    if (restore?.phase !== 'fenced') return;
    await waitOnCluster('the former nodes to be cleared', locked, async () =>
      done(await clearFormerNodes(client, master.id, fenced)),
    );
    await store.update('cluster', { restore: { ...restore, phase: 'loaded' } });
  });
  return client;
}
