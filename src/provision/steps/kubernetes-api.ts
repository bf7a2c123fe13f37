import { consoleOutput, getInstances, isAlive } from '../../aws/index.js';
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

/** A machine that has been running for longer than a boot takes has had its time. */
export function patienceWith({ inventory, clock }: Context, id: string): number {
  const known = inventory.instances.find((instance) => instance.id === id);
  return known?.state === 'running' && clock.now() - known.launchedAt > BOOT_MS ? RETURN_MS : BOOT_MS;
}

/** Repeats one piece of work for as long as the API server is away. */
export function onCluster<T>(context: Context, subject: string, work: () => Promise<T>): Promise<T> {
  return waitOnCluster(subject, waitingOf(context, RETURN_MS), async () => done(await work()));
}

async function reach(context: Context, id: string, publicIp: string): Promise<KubeClient> {
  const { store } = context;
  const waiting = waitingOf(context, patienceWith(context, id));
  const consoleLog = (): Promise<string> => consoleOfLiving(context, id);
  if (!store.secrets?.clusterCaCert) {
    const clusterCaCert = await learnClusterCa({ publicIp, joinToken: joinTokenOf(context), consoleLog }, waiting);
    await store.update('secrets', { clusterCaCert });
  }
  const client = await connectToCluster(context, store, publicIp);
  if (!client) throw new Error('There is no client for a master that has booted');
  await waitForApiServer(client, waiting);
  return client;
}

async function consoleOfLiving({ aws }: Context, id: string): Promise<string> {
  const [log, [instance]] = await Promise.all([consoleOutput(aws, id), getInstances(aws, [id])]);
  if (!instance || isAlive(instance)) return log;
  throw new KubeUpError(`The master ${id} ended while it booted: ${instance.stateReason}.`, {
    output: lastLines(log, CONSOLE_LINES),
    remedy: 'Run `kube-up down`, then `kube-up up`.',
  });
}

export const kubernetesApi = step({
  title: 'Kubernetes API',
  needs: { master, running, masterAddress },
  needsMachines: true,
  *review({ unreachable, store, inventory }) {
    const { id: subject, state } = masterIn(inventory) ?? {};
    if (!subject || state !== 'running') return;
    if (unreachable)
      yield { code: 'api-unreachable', subject, message: unreachable.reason, remedy: UNREACHABLE_REMEDY };
    else if (!store.secrets?.clusterCaCert) {
      const change = { action: 'change', what: `Wait for the master ${subject} to boot` } as const;
      yield { code: 'master-booting', subject, message: `The master ${subject} has not finished its boot.`, change };
    }
  },
  async run(context, { master, running, masterAddress }) {
    await running[0];
    const client = await reach(context, master.id, masterAddress.publicIp).catch(async (cause: unknown) => {
      if (!(cause instanceof DeadlineError)) throw cause;
      const output = lastLines(await consoleOutput(context.aws, master.id).catch(() => ''), CONSOLE_LINES);
      throw new KubeUpError(cause.message, { cause, output, remedy: UNREACHABLE_REMEDY });
    });
    const token = context.store.secrets?.joinToken;
    if (token)
      await onCluster(context, 'the join token to be stored', () => offerJoinToken(client, token, context.clock));
    return client;
  },
});
