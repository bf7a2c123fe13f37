import { DEFAULT_NODE_IMAGE } from '../../src/config/index.js';
import { DaemonSet } from '../../src/install/dns-plan.js';
import type { KubeApi } from '../../src/kube/index.js';
import { Service } from '../../src/resources/core/index.js';
import { LABELS } from '../../src/resources/index.js';

const BACKEND = { namespace: 'default', name: 'game-day-backend' };
const PORT = 8080;
export const BACKEND_URL = `http://${BACKEND.name}:${PORT}/`;

/** The Service that the games call. The day may take any minion away, so each has a pod of it, and prefers its own. */
export async function applyBackend(api: KubeApi): Promise<void> {
  const labels = { app: BACKEND.name };
  const web = {
    name: 'web',
    image: DEFAULT_NODE_IMAGE,
    command: ['node', '-e', `http.createServer((_, reply) => reply.end()).listen(${PORT})`],
    readinessProbe: { tcpSocket: { port: PORT }, periodSeconds: 1, timeoutSeconds: 5 },
    // An upgrade of Kubernetes may restart it, and it must answer until kube-proxy has turned to the others.
    lifecycle: { preStop: { sleep: { seconds: 5 } } },
  };
  const pod = { containers: [web], nodeSelector: { [LABELS.nodeRole]: 'minion' }, terminationGracePeriodSeconds: 6 };
  const spec = { selector: labels, ports: [{ port: PORT }], trafficDistribution: 'PreferSameNode' };
  await api.apply(Service, { metadata: BACKEND, spec });
  await api.apply(DaemonSet, {
    metadata: BACKEND,
    spec: { selector: { matchLabels: labels }, minReadySeconds: 2, template: { metadata: { labels }, spec: pod } },
  });
}

export const isBackendUp = async (api: KubeApi): Promise<boolean> =>
  Boolean((await api.get(DaemonSet, BACKEND)).status?.numberAvailable);
