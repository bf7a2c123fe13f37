// A cluster whose subnet fills its node range began with one master's address, and learns of the others late.
import type { Instance } from '../../aws/index.js';
import { done } from '../../base/wait.js';
import { counted } from '../../base/text.js';
import { type KubeApi, type Ref, waitOnCluster } from '../../kube/index.js';
import { API_ENDPOINT, dialingOneMaster } from '../../machines/index.js';
import { CLUSTER_INFO, DaemonSet } from '../../install/dns-plan.js';
import { ConfigMap } from '../../resources/core/index.js';
import { type Facts, step, will } from '../graph/step.js';
import { anyMaster } from './api.js';

export const KUBE_PROXY = { namespace: 'kube-system', name: 'kube-proxy' };

const olderMinions = ({ machines, layout }: Facts): Instance[] => dialingOneMaster(machines, layout?.addressesSince);

/** Every node shares kube-proxy's settings, so those change only once each has a balancer. */
const isProxyDue = (facts: Facts): boolean =>
  facts.layout?.addressesSince !== undefined && !facts.layout.proxyBalanced && olderMinions(facts).length === 0;

async function pointAtBalancer(api: KubeApi, ref: Ref, key: string): Promise<void> {
  const before = (await api.get(ConfigMap, ref)).data?.[key] ?? '';
  const after = before.replace(/server: \S+/, `server: https://${API_ENDPOINT}`);
  if (after !== before) await api.patch(ConfigMap, ref, { merge: { data: { [key]: after } } });
}

export const endpoint = step({
  title: "Nodes' way to the masters",
  needs: { anyMaster },
  *review(facts) {
    const [first, ...others] = olderMinions(facts);
    if (first) {
      const who =
        others.length > 0 ? `${first.id} and ${counted(others.length, 'more minion')} dial` : `${first.id} dials`;
      const message = `${who} only the first master. While that one is away, matches there go on, but no new one starts.`;
      const remedy = 'Renew the older minions with `kube-up replace`.';
      yield { code: 'minions-dial-one-master', subject: first.id, message, remedy, tolerated: true };
    } else if (isProxyDue(facts)) {
      const change = will('change', 'Let kube-proxy dial every master');
      yield {
        code: 'proxy-dials-one-master',
        subject: KUBE_PROXY.name,
        message: 'kube-proxy dials only the first master.',
        ...change,
      };
    }
  },
  async run(context, { anyMaster: { api, store } }) {
    if (store.cluster?.layout?.sliced !== false) return;
    const isDue = isProxyDue(context);
    await waitOnCluster('the cluster to name the balancers', context, async () => {
      // A joining kubelet takes its server from here.
      await pointAtBalancer(api, CLUSTER_INFO, 'kubeconfig');
      if (!isDue) return done(undefined);
      await pointAtBalancer(api, KUBE_PROXY, 'kubeconfig.conf');
      // Its pods read that only as they start.
      const template = { metadata: { annotations: { 'kube-up.dev/api-endpoint': API_ENDPOINT } } };
      return done(void (await api.patch(DaemonSet, KUBE_PROXY, { merge: { spec: { template } } })));
    });
    if (!isDue) return;
    await context.relock(context, async (_, fresh) => {
      const { layout } = fresh.cluster ?? {};
      if (layout) await fresh.update('cluster', { layout: { ...layout, proxyBalanced: true } });
    });
  },
});
