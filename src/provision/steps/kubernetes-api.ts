import { consoleOutput } from '../../aws/index.js';
import { MINUTE } from '../../base/clock.js';
import { DeadlineError, KubeUpError } from '../../base/errors.js';
import { lastLines } from '../../base/text.js';
import { done } from '../../base/wait.js';
import type { KubeClient } from '../../kube/index.js';
import { learnClusterCa, waitForApiServer } from '../cluster/access.js';
import { offerJoinToken } from '../cluster/join-tokens.js';
import { type Waiting, waitOnCluster } from '../cluster/waiting.js';
import { connectToCluster } from '../connection.js';
import { type Context, step } from '../graph/step.js';
import { masterIn } from '../survey/inventory.js';
import { masterAddress } from './master-address.js';
import { master } from './master.js';
import { joinTokenOf } from './records.js';
import { running } from './running.js';

/** From a running instance to Kubernetes on it, with its downloads. */
export const BOOT_MS = 10 * MINUTE;
/** For what was working, and should answer at once. */
export const RETURN_MS = 2 * MINUTE;

export const CONSOLE_LINES = 30;

export const UNREACHABLE_REMEDY =
  'If your address has changed, let yourself back in with `kube-up up --admin-cidr ADDRESS/32`. ' +
  "Otherwise read the master's console with `kube-up logs` and its id.";

export const waitingOf = ({ clock, signal, update }: Context, withinMs: number): Waiting => ({
  clock,
  signal,
  withinMs,
  onSaw: update,
});

/** Repeats one piece of work for as long as the API server is away. */
export function onCluster<T>(context: Context, subject: string, work: () => Promise<T>): Promise<T> {
  return waitOnCluster(subject, waitingOf(context, RETURN_MS), async () => done(await work()));
}

async function reach(context: Context, publicIp: string, consoleLog: () => Promise<string>): Promise<KubeClient> {
  const { store, inventory } = context;
  const wasUp = store.secrets?.clusterCaCert !== undefined && masterIn(inventory)?.state === 'running';
  const waiting = waitingOf(context, wasUp ? RETURN_MS : BOOT_MS);
  if (!store.secrets?.clusterCaCert) {
    const clusterCaCert = await learnClusterCa({ publicIp, joinToken: joinTokenOf(context), consoleLog }, waiting);
    await store.update('secrets', { clusterCaCert });
  }
  const client = await connectToCluster(context, store, publicIp);
  if (!client) throw new Error('There is no client for a master that has booted');
  await waitForApiServer(client, waiting);
  return client;
}

export const kubernetesApi = step({
  title: 'Kubernetes API',
  needs: { master, running, masterAddress },
  needsMachines: true,
  *review({ unreachable, store, inventory }) {
    const { id: subject, state } = masterIn(inventory) ?? {};
    if (!subject || state !== 'running') return;
    if (unreachable) yield { code: 'api-unreachable', subject, message: unreachable, remedy: UNREACHABLE_REMEDY };
    else if (!store.secrets?.clusterCaCert) {
      yield { code: 'master-booting', subject, message: `The master ${subject} has not been seen to finish its boot.` };
    }
  },
  async run(context, { master, running, masterAddress }) {
    await running[0];
    const consoleLog = (): Promise<string> => consoleOutput(context.aws, master.id);
    const client = await reach(context, masterAddress.publicIp, consoleLog).catch(async (cause: unknown) => {
      if (!(cause instanceof DeadlineError)) throw cause;
      const output = lastLines(await consoleLog().catch(() => ''), CONSOLE_LINES);
      throw new KubeUpError(cause.message, { cause, output, remedy: UNREACHABLE_REMEDY });
    });
    const token = context.store.secrets?.joinToken;
    if (token)
      await onCluster(context, 'the join token to be stored', () => offerJoinToken(client, token, context.clock));
    return client;
  },
});
