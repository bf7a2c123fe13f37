// The way into a cluster for someone who has a kubeconfig and no AWS credentials.
import { pause, SECOND, systemClock } from '../../base/clock.js';
import {
  ifPresent,
  isForbidden,
  isUnauthorized,
  isUnreachable,
  KubeClient,
  type KubeContext,
  readKubeContext,
} from '../../kube/index.js';
import { firstReady } from '../../provision/index.js';
import { CLUSTER_INFO, type ClusterInfo, clusterInfoIn } from '../../reports/cluster-info.js';
import { ConfigMap } from '../../resources/core/index.js';
import { explainAbsentController } from '../failures.js';
import { noLongerValid, notAllowed, notReached } from './refusals.js';

/** What the daily commands work with, whether AWS credentials or a kubeconfig led there. */
export interface Cluster {
  readonly client: KubeClient;
  /** Absent only with a kubeconfig, on a cluster that no `up` of this release has seen. */
  readonly info?: ClusterInfo;
  /** The kubeconfig's own, which is the only one that a grant for a namespace can read. */
  readonly namespace?: string;
  /** The path that was given. Absent when AWS credentials are in use. */
  readonly kubeconfig?: string;
  readonly context: KubeContext;
  /** Aborts with the command, and when the kubeconfig is revoked or expires. */
  readonly signal?: AbortSignal;
}

const CHECK_EVERY_MS = 2 * SECOND;
// A security group that drops our packets gives no refusal.
const FIRST_ANSWER_MS = 10 * SECOND;

const isRefusal = (error: unknown): boolean => isUnauthorized(error) || isForbidden(error);

/** Every grant may read this, so a refusal means that the grant is gone. */
async function readInfo(client: KubeClient, signal: AbortSignal): Promise<ClusterInfo | undefined> {
  return clusterInfoIn(await ifPresent(client.get(ConfigMap, CLUSTER_INFO, { signal, timeoutMs: FIRST_ANSWER_MS })));
}

/** The API server checks a watch or a followed log only as it starts. Resolves to the refusal. */
async function untilRefused(client: KubeClient, signal: AbortSignal): Promise<unknown> {
  for (let refusals = 0; ;) {
    await pause(systemClock, CHECK_EVERY_MS, signal);
    const error: unknown = await readInfo(client, signal).catch((thrown: unknown) => thrown);
    // An API server that is starting refuses everybody until it has read the roles, and says so at /readyz.
    const isReady = (): Promise<boolean> => client.text({ path: '/readyz', signal }).then(Boolean, isUnauthorized);
    refusals = isRefusal(error) && (await isReady()) ? refusals + 1 : 0;
    if (refusals === 2) return error;
  }
}

export async function withKubeconfig<T>(
  path: string,
  outer: AbortSignal | undefined,
  work: (cluster: Cluster) => T | Promise<T>,
): Promise<T> {
  const context = readKubeContext(path);
  const { connection, masters, namespace } = context;
  const others = masters.filter(({ server }) => server !== connection.server);
  const clients = [connection, ...others].map((one) => new KubeClient(one));
  const ending = new AbortController();
  const signal = AbortSignal.any([ending.signal, ...(outer ? [outer] : [])]);
  const invalid = (cause: unknown): Error => noLongerValid(path, connection, systemClock.now(), cause);
  const client = (await firstReady(clients, signal)) as KubeClient;
  try {
    const info = await readInfo(client, signal);
    const refused = untilRefused(client, ending.signal).then((refusal) => {
      ending.abort(invalid(refusal));
      throw ending.signal.reason;
    });
    return await Promise.race([refused, work({ client, info, namespace, kubeconfig: path, context, signal })]);
  } catch (error) {
    ending.signal.throwIfAborted();
    if (isUnreachable(error)) throw notReached(error);
    if (!isRefusal(error)) throw explainAbsentController(error);
    // The API server remembers a token for 10 s, and meanwhile refuses a revoked one only for its lack of rights.
    if (await readInfo(client, signal).then(() => false, isRefusal)) throw invalid(error);
    throw notAllowed(path, namespace, error);
  } finally {
    ending.abort();
    for (const one of clients) one.close();
  }
}
