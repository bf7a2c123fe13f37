// The admission policies that keep other pods off the masters: all of them once those have a role, and otherwise those
// of the namespaces that have had a deploy grant.
import { messageOf } from '../base/errors.js';
import type { KubeObject } from '../base/kube-object.js';
import { done, type Look, notYet } from '../base/wait.js';
import { ifPresent, isForbidden, keyOf, type KubeApi, type Waiting, waitOnCluster } from '../kube/index.js';
import { Node, Pod, Service } from '../resources/core/index.js';
import { LABELS, SYSTEM_NAMESPACE } from '../resources/index.js';
import { applyInOrder, kindOf, outOfDate, stillPresent } from './apply.js';
import { manifestsIn } from './objects.js';

export interface GuardView {
  readonly isInstalled: boolean;
  /** Those that were on a master before it, as `namespace/name`. */
  readonly pods: readonly string[];
}

const guardFor = (masters: readonly string[]): KubeObject[] =>
  manifestsIn('manifests/master-guard.yaml', { $MASTERS: JSON.stringify(masters.toSorted()) });

const isSystem = ({ metadata: { namespace = '', labels } }: Pod): boolean =>
  ['kube-system', SYSTEM_NAMESPACE].includes(namespace) && labels?.[LABELS.role] !== 'gameserver';

/** The pods on these nodes that the guard would have refused, and that have not ended. */
export async function podsOnMasters(api: KubeApi, masters: readonly string[]): Promise<string[]> {
  const running = 'status.phase!=Succeeded,status.phase!=Failed';
  const lists = await Promise.all(
    masters.map((name) => api.list(Pod, { fieldSelector: `spec.nodeName=${name},${running}` })),
  );
  return lists.flatMap(({ items }) => items.filter((pod) => !isSystem(pod)).map(({ metadata }) => keyOf(metadata)));
}

export async function viewGuard(api: KubeApi, masters: readonly string[]): Promise<GuardView> {
  const [stale, pods] = await Promise.all([outOfDate(api, guardFor(masters)), podsOnMasters(api, masters)]);
  return { isInstalled: stale.length === 0, pods };
}

/** Only the policy's own refusal counts. */
async function isRefusedBy(policy: string, attempt: Promise<unknown>): Promise<boolean> {
  try {
    await attempt;
    return false;
  } catch (error) {
    if (!isForbidden(error)) throw error;
    return messageOf(error).includes(`'${policy}'`);
  }
}

/** The API server takes a moment to load a policy. A binding serves as the probe, since it needs no service account. */
async function lookAtRefusals(api: KubeApi, masters: readonly string[]): Promise<Look<void>> {
  const name = 'kube-up-probe';
  for (const master of masters) {
    const binding = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name, namespace: 'default' },
      target: { name: master },
    };
    const attempt = ifPresent(api.create(kindOf(binding), binding, { dryRun: true }));
    if (!(await isRefusedBy('kube-up-master-pods', attempt))) return notYet(`a pod could still go to ${master}`);
  }
  const node = { metadata: { name, labels: { [LABELS.nodeRole]: 'master' } } };
  const isRefused = await isRefusedBy('kube-up-master-label', api.create(Node, node, { dryRun: true }));
  return isRefused ? done(undefined) : notYet('a minion could still pose as a master');
}

/** Returns once the API server is seen to refuse. `masters` are the names of their Nodes, which need not exist yet. */
export function enforceGuard(api: KubeApi, masters: readonly string[], waiting: Waiting): Promise<void> {
  return waitOnCluster('admission to keep pods off the master', waiting, async () => {
    await applyInOrder(api, await outOfDate(api, guardFor(masters)), waiting.signal);
    return lookAtRefusals(api, masters);
  });
}

export const hasGuard = async (api: KubeApi): Promise<boolean> => (await stillPresent(api, guardFor([]))).length > 0;

export async function removeGuard(api: KubeApi): Promise<void> {
  for (const object of guardFor([]).reverse()) await ifPresent(api.delete(kindOf(object), object.metadata));
}

const MINIONS_ONLY = 'kube-up-minions-only';

function minionsOnlyIn(namespace: string): KubeObject {
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
  const spec = { policyName: MINIONS_ONLY, validationActions: ['Deny'], matchResources: { namespaceSelector } };
  const metadata = { name: `${MINIONS_ONLY}-${namespace}` };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata,
    ...{ spec },
  };
}

/**
 * Returns once the API server is seen to refuse. Nothing undoes it, since a revoked user's workloads go on making pods.
 * A Service serves as the probe, since Pod Security might refuse a pod first.
 */
export function confineToMinions(api: KubeApi, namespaces: readonly string[], waiting: Waiting): Promise<void> {
  return waitOnCluster('admission to keep pods off the masters', waiting, async () => {
    await applyInOrder(api, await outOfDate(api, namespaces.map(minionsOnlyIn)), waiting.signal);
    for (const namespace of namespaces) {
      const spec = { ports: [{ port: 1 }], externalIPs: ['192.0.2.1'] };
      const attempt = api.create(Service, { metadata: { generateName: 'probe-', namespace }, spec }, { dryRun: true });
      if (!(await isRefusedBy(MINIONS_ONLY, attempt))) return notYet(`a pod of ${namespace} could still go there`);
    }
    return done(undefined);
  });
}
