// kube-proxy and CoreDNS. A player's packets pass neither: host ports are the CNI's.
import { required } from '../../aws/index.js';
import { MINUTE } from '../../base/clock.js';
import { reported } from '../../base/progress.js';
import { done, notYet } from '../../base/wait.js';
import { DaemonSet } from '../../install/dns-plan.js';
import { pendingDns, startResolvers } from '../../install/dns.js';
import { ifPresent, type KubeApi, waitOnCluster } from '../../kube/index.js';
import { minorOf } from '../../machines/index.js';
import { hasCondition, isNodeReady, Node, Pod, type PodTemplate } from '../../resources/core/index.js';
import { KUBE_PROXY } from '../masters/endpoint.js';
import type { Session } from '../session.js';
import { type Masters, runOn } from './masters.js';

const versionOf = ({ spec }: PodTemplate): string => spec.containers[0]?.image?.replace(/.*:/, '') ?? '';

/** As after a restore of a backup that was taken in the middle of an upgrade. */
export async function hasOldAddons(api: KubeApi, version: string): Promise<boolean> {
  const proxies = await ifPresent(api.get(DaemonSet, KUBE_PROXY));
  return proxies !== undefined && minorOf(versionOf(proxies.spec.template)) < minorOf(version);
}

/** They go on to the other nodes by themselves, and stop at a pod that does not start. */
export async function upgradeAddons(session: Session, masters: Masters): Promise<void> {
  const first = required(masters.all[0], 'master');
  const api = first.client;
  await runOn(session, masters, first, { title: 'Upgrade kube-proxy and CoreDNS', script: 'upgrade-addons' });
  await reported(session.progress, 'New add-ons starting', async (onSaw) => {
    const remedy = `Read their events: kubectl -n ${KUBE_PROXY.namespace} describe pods -l k8s-app=${KUBE_PROXY.name}`;
    const waiting = { ...session, onSaw, withinMs: 5 * MINUTE };
    // Our resolvers are made from kubeadm's Deployment, and kubeadm has just written its Service anew.
    await waitOnCluster('the DNS resolvers to be updated', waiting, async () => {
      const changes = await pendingDns(api, masters.all.length > 1);
      return done(changes && (await startResolvers(api, changes, session.signal)));
    });
    await waitOnCluster('the new kube-proxy to run', { ...waiting, remedy }, async () => {
      const query = { namespace: KUBE_PROXY.namespace, labelSelector: `k8s-app=${KUBE_PROXY.name}` };
      const [{ items: pods }, { items: nodes }] = await Promise.all([api.list(Pod, query), api.list(Node)]);
      const runs = pods.some((pod) => versionOf(pod) === masters.versions.kubernetes && hasCondition(pod, 'Ready'));
      // A node that is not ready holds the others up until it is replaced, which comes next.
      return runs || pods.length === 0 || !nodes.every(isNodeReady) ? done(undefined) : notYet('it is starting');
    });
  });
}
