import { MINUTE, SECOND } from '../../base/clock.js';
import { KubeUpError, messageOf, UsageError } from '../../base/errors.js';
import { anySignal } from '../../base/signals.js';
import { isForbidden } from '../../kube/index.js';
import { HOST_DOMAIN } from '../../local/index.js';
import { type NetworkSurvey, surveyNetwork } from '../../provision/index.js';
import type { ClusterInfo } from '../../reports/cluster-info.js';
import type { CheckReport } from '../../reports/types.js';
import { type OperationContext, requireCloud, requireInfo, withCluster } from '../context.js';
import { diagnose } from './diagnose.js';
import type { DnsNames } from './objects.js';
import { observe } from './observe.js';

const LONGEST_START_MS = 10 * MINUTE;
const SURVEY_MS = 30 * SECOND;

interface CheckRequest {
  /** How long a game may take to start. */
  readonly timeoutMs?: number;
  /** How long a link is tried before it counts as broken. */
  readonly patienceMs?: number;
}

/** Plays a short match on each minion that takes games, and says which links are broken. */
export async function check(context: OperationContext, request: CheckRequest = {}): Promise<CheckReport> {
  const { timeoutMs: startMs = MINUTE, patienceMs = 10 * SECOND } = request;
  // It also decides how long the games of a killed check last.
  if (!(startMs >= SECOND && startMs <= LONGEST_START_MS)) {
    throw new UsageError('The timeout must be from 1s to 10m.');
  }
  return withCluster(context, async (cluster) => {
    const { client, kubeconfig, signal } = cluster;
    const names = namesFor(requireInfo(cluster));
    const end = new AbortController();
    const survey = kubeconfig === undefined ? askAws(context, end.signal) : Promise.resolve(undefined);
    try {
      const seen = await observe(client, { names, survey, startMs, patienceMs, progress: context.progress, signal });
      return diagnose(seen, (await survey)?.faults);
    } catch (cause) {
      if (kubeconfig === undefined || !isForbidden(cause)) throw cause;
      throw new KubeUpError(`The kubeconfig ${kubeconfig} may not run a check: ${messageOf(cause)}`, {
        cause,
        remedy:
          'A check starts pods in kube-up-system. It needs AWS credentials, or a grant with the role admin for the whole cluster.',
      });
    } finally {
      end.abort();
    }
  });
}

function namesFor({ target, region }: ClusterInfo): DnsNames {
  const cluster = 'kubernetes.default.svc.cluster.local';
  // With --internet, the host's own resolver answers on the local cloud, and it does not know that name.
  if (target === 'local') return { cluster, outside: HOST_DOMAIN, mayBeUnknown: true };
  return { cluster, outside: `ec2.${region}.amazonaws.com` };
}

/** The check goes on without it, and can then say less about a cause. */
async function askAws(context: OperationContext, end: AbortSignal): Promise<NetworkSurvey | undefined> {
  const stop = anySignal(end, context.signal);
  // Opening the cluster has given every notice already.
  const progress: OperationContext['progress'] = (event) => event.kind === 'debug' && context.progress(event);
  const timeout = AbortSignal.timeout(SURVEY_MS);
  try {
    return await surveyNetwork(await requireCloud({ ...context, progress, signal: anySignal(stop, timeout) }));
  } catch (error) {
    const text = `Cannot read the routes and the security groups: ${timeout.aborted ? 'AWS is slow.' : messageOf(error)}`;
    if (!stop.aborted) context.progress({ kind: 'notice', text });
    return undefined;
  }
}
