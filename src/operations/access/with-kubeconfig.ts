// The way into a cluster for someone who has a kubeconfig and no AWS credentials.
import { pause, SECOND, systemClock } from '../../base/clock.js';
import { anySignal } from '../../base/signals.js';
import {
  type Connection,
  ifPresent,
  isForbidden,
  isUnauthorized,
  isUnreachable,
  KubeClient,
  readKubeContext,
} from '../../kube/index.js';
import { askIfReady, firstReady } from '../../provision/index.js';
import { CLUSTER_INFO, type ClusterInfo, clusterInfoIn } from '../../reports/cluster-info.js';
import type { LinkFacts } from '../../reports/links.js';
import { ConfigMap } from '../../resources/core/index.js';
import { explainAbsentController } from '../failures.js';
import { isOfGrant, lacksRights, noLongerValid, notAllowed, notReached } from './refusals.js';

/** What the daily commands work with, whether AWS credentials or a kubeconfig led there. */
export interface Cluster {
  readonly client: KubeClient;
  /** Absent only with a kubeconfig: one that may not read it, or whose cluster no `up` of this release has seen. */
  readonly info?: ClusterInfo;
  /** The kubeconfig's own, which is the only one that a grant for a namespace can read. */
  readonly namespace?: string;
  /** The path that was given. Absent when AWS credentials are in use. */
  readonly kubeconfig?: string;
  readonly contextName: string;
  /** A way to each master, if there are several. */
  readonly masters: readonly Connection[];
  /** Only AWS knows these. */
  readonly linked?: LinkFacts;
  /** Aborts with the command, and when the kubeconfig is revoked or expires. */
  readonly signal?: AbortSignal;
}

const CHECK_EVERY_MS = 2 * SECOND;
// A security group that drops our packets gives no refusal.
const FIRST_ANSWER_MS = 10 * SECOND;

/** Every grant may read this. Another kubeconfig need not. */
async function readInfo(client: KubeClient, signal: AbortSignal): Promise<ClusterInfo | undefined> {
  try {
    return clusterInfoIn(await ifPresent(client.get(ConfigMap, CLUSTER_INFO, { signal, timeoutMs: FIRST_ANSWER_MS })));
  } catch (error) {
    if (isForbidden(error) && !isOfGrant(client.connection)) return undefined;
    throw error;
  }
}

const isRefusal = (error: unknown): boolean => isUnauthorized(error) || isForbidden(error);

/**
 * The API server remembers a token for 10 s, and meanwhile refuses a revoked one only for its lack of rights. It
 * refuses everybody in that way as it starts, so only a refusal after it is ready counts.
 */
async function isShutOut(client: KubeClient, signal: AbortSignal): Promise<boolean> {
  const isRefused = (): Promise<boolean> => readInfo(client, signal).then(() => false, isRefusal);
  const isReady = (): Promise<boolean> => askIfReady(client, signal).then(() => true, isUnauthorized);
  return (await isRefused()) && (await isReady()) && isRefused();
}

/** The API server checks a watch or a followed log only as it starts. */
async function untilShutOut(client: KubeClient, signal: AbortSignal): Promise<void> {
  do await pause(systemClock, CHECK_EVERY_MS, signal);
  while (!(await isShutOut(client, signal)));
}

export async function withKubeconfig<T>(
  path: string,
  outer: AbortSignal | undefined,
  work: (cluster: Cluster) => T | Promise<T>,
): Promise<T> {
  const { name: contextName, connection, masters, namespace } = readKubeContext(path);
  const others = masters.filter(({ server }) => server !== connection.server);
  const clients = [connection, ...others].map((one) => new KubeClient(one));
  const ending = new AbortController();
  const signal = anySignal(ending.signal, outer);
  const invalid = (cause?: unknown): Error => noLongerValid(path, connection, systemClock.now(), cause);
  const client = (await firstReady(clients, signal)) as KubeClient;
  try {
    const info = await readInfo(client, signal);
    // Each master is asked, since this one may go away.
    const refused = Promise.any(clients.map((one) => untilShutOut(one, ending.signal))).then(() => {
      ending.abort(invalid());
      throw ending.signal.reason;
    });
    const cluster = { client, info, namespace, kubeconfig: path, contextName, masters, signal };
    return await Promise.race([refused, Promise.resolve(cluster).then(work)]);
  } catch (error) {
    ending.signal.throwIfAborted();
    if (isUnreachable(error)) throw notReached(error);
    if (!isRefusal(error) && !lacksRights(error)) throw explainAbsentController(error);
    if (await isShutOut(client, signal)) throw invalid(error);
    throw lacksRights(error) ? notAllowed(path, namespace, error) : error;
  } finally {
    ending.abort();
    for (const one of clients) one.close();
  }
}
