import { pause, SECOND } from '../../base/clock.js';
import { KubeUpError, systemCode } from '../../base/errors.js';
import { ifPresent, isForbidden, isTransient, isUnreachable, type KubeClient } from '../../kube/index.js';
import { type ClusterState, freshLister, readCluster } from '../../machines/index.js';
import type { Problem } from '../../reports/types.js';
import { GameServer } from '../../resources/index.js';
import type { Session } from '../session.js';

// A security group that drops our packets gives no refusal, and `up` may be about to mend it.
const FIRST_ANSWER_MS = 10 * SECOND;
const READ_CONSOLE = "read the master's console with `kube-up logs master`.";

export const UNREACHABLE_REMEDY = `If your address has changed, let yourself back in with \`kube-up up --admin-cidr ADDRESS/32\`. Otherwise ${READ_CONSOLE}`;

/** What Kubernetes says. */
export interface ClusterView extends ClusterState {
  readonly client: KubeClient;
  readonly servers: readonly GameServer[];
}

/** Why a master that has booted gave no view. */
export type NoView = Pick<Problem, 'message' | 'remedy'>;

/** Tries again for `withinMs` while the API server is away or starting. */
export async function viewCluster(
  client: KubeClient,
  { clock, signal }: Session,
  withinMs: number,
): Promise<ClusterView | NoView> {
  const giveUpAt = clock.now() + withinMs;
  for (;;) {
    try {
      return await read(client, signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof KubeUpError)) throw error;
      const mayPass = (isTransient(error) || isForbidden(error)) && !isOutOfDate(error);
      if (!mayPass || clock.now() >= giveUpAt) return { message: error.message, remedy: remedyFor(error, clock.now()) };
      await pause(clock, 2 * SECOND, signal);
    }
  }
}

const isOutOfDate = ({ cause }: KubeUpError): boolean =>
  ['CERT_HAS_EXPIRED', 'CERT_NOT_YET_VALID'].includes(systemCode(cause) ?? '');

/** Only silence can be a firewall's doing. */
function remedyFor(error: KubeUpError, now: number): string {
  if (error.remedy) return error.remedy;
  if (isOutOfDate(error)) {
    return `Check this machine's clock, which says ${new Date(now).toUTCString()}. If that is right, ${READ_CONSOLE}`;
  }
  if (isUnreachable(error) && systemCode(error.cause) !== 'ECONNREFUSED') return UNREACHABLE_REMEDY;
  return `The API server may be starting or busy. If this lasts, ${READ_CONSOLE}`;
}

async function read(client: KubeClient, signal: AbortSignal | undefined): Promise<ClusterView> {
  await client.text({ path: '/version', timeoutMs: FIRST_ANSWER_MS, signal });
  // A cluster whose `up` stopped early does not have our resources yet.
  const [state, servers] = await Promise.all([
    readCluster(freshLister(client, signal)),
    ifPresent(client.list(GameServer, { signal })),
  ]);
  return { ...state, client, servers: servers?.items ?? [] };
}
