import { consoleOutput, getInstances, isAlive } from '../../aws/index.js';
import { DeadlineError, KubeUpError } from '../../base/errors.js';
import type { KubeClient } from '../../kube/index.js';
import { consoleTail } from '../boot/console-log.js';
import { learnClusterCa, waitForApiServer } from '../cluster/access.js';
import { offerJoinToken } from '../cluster/join-tokens.js';
import { connectToCluster } from '../connection.js';
import { type Context, step } from '../graph/step.js';
import { onCluster, patienceWith, waitingOf } from '../patience.js';
import { UNREACHABLE_REMEDY } from '../survey/cluster-view.js';
import { masterIn } from '../survey/inventory.js';
import { masterAddress } from './master-address.js';
import { master } from './master.js';
import { joinTokenOf } from './records.js';
import { running } from './running.js';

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
    output: consoleTail(log),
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
      yield { code: 'api-unreachable', subject, message: unreachable.reason, remedy: unreachable.remedy };
    else if (!store.secrets?.clusterCaCert) {
      const change = { action: 'change', what: `Wait for the master ${subject} to boot` } as const;
      yield { code: 'master-booting', subject, message: `The master ${subject} has not finished its boot.`, change };
    }
  },
  async run(context, { master, running, masterAddress }) {
    await running[0];
    const client = await reach(context, master.id, masterAddress.publicIp).catch(async (cause: unknown) => {
      if (!(cause instanceof DeadlineError)) throw cause;
      const output = consoleTail(await consoleOutput(context.aws, master.id).catch(() => ''));
      throw new KubeUpError(cause.message, { cause, output, remedy: UNREACHABLE_REMEDY });
    });
    const token = context.store.secrets?.joinToken;
    if (token)
      await onCluster(context, 'the join token to be stored', () => offerJoinToken(client, token, context.clock));
    return client;
  },
});
