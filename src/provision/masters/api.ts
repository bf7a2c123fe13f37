import { consoleOutput, getInstances, type Instance, isAlive } from '../../aws/index.js';
import { DeadlineError, KubeUpError } from '../../base/errors.js';
import { done } from '../../base/wait.js';
import { type KubeClient, waitOnCluster } from '../../kube/index.js';
import { consoleTail, joinTokenFor } from '../../machines/index.js';
import { step, type StepContext } from '../graph/step.js';
import { patienceWith, waitingOf } from '../graph/waiting.js';
import { records } from '../records/step.js';
import { UNREACHABLE_REMEDY } from '../survey/cluster-view.js';
import { masterIn } from '../survey/inventory.js';
import { learnClusterCa, waitForApiServer } from './access.js';
import { connectToCluster } from './connection.js';
import { masterRunning } from './instance.js';

async function reach(
  context: StepContext,
  master: Instance & { publicIp: string },
  joinKey: string,
): Promise<KubeClient> {
  const { id, publicIp, clientToken = '' } = master;
  let { store } = context;
  const waiting = waitingOf(context, patienceWith(master, context.clock.now()));
  if (!store.secrets?.clusterCaCert) {
    const joinToken = store.secrets?.joinToken ?? joinTokenFor(clientToken, joinKey);
    const clusterCaCert = await learnClusterCa(
      { publicIp, joinToken, consoleLog: () => consoleOfLiving(context, id) },
      waiting,
    );
    store = await context.relock(context, async (_, fresh) => {
      await fresh.update('secrets', { clusterCaCert, joinToken: undefined });
      return fresh;
    });
  }
  const client = await connectToCluster(context, store, publicIp);
  if (!client) throw new Error('There is no client for a master that has booted');
  await waitForApiServer(client, waiting);
  return client;
}

async function consoleOfLiving({ aws }: StepContext, id: string): Promise<string> {
  const [log, [instance]] = await Promise.all([consoleOutput(aws, id), getInstances(aws, [id])]);
  if (!instance || isAlive(instance)) return log;
  throw new KubeUpError(`The master ${id} ended while it booted: ${instance.stateReason}.`, {
    output: consoleTail(log),
    remedy: 'Run `kube-up down`, then `kube-up up`.',
  });
}

export const kubernetesApi = step({
  title: 'Kubernetes API',
  needs: { records, master: masterRunning },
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
  run: (context, { records, master }) =>
    reach(context, master, records.launchSite.joinKey).catch(async (cause: unknown) => {
      if (!(cause instanceof DeadlineError)) throw cause;
      const output = consoleTail(await consoleOutput(context.aws, master.id).catch(() => ''));
      throw new KubeUpError(cause.message, { cause, output, remedy: UNREACHABLE_REMEDY });
    }),
});

/** So that `status` can give it while the master is down. */
export const masterVersion = step({
  title: 'Kubernetes version stored',
  needs: { api: kubernetesApi },
  quiet: true,
  async run(context, { api }) {
    const read = async (): Promise<string> =>
      (JSON.parse(await api.text({ path: '/version' })) as { gitVersion: string }).gitVersion;
    const kubernetes = await waitOnCluster('the version of Kubernetes', context, async () => done(await read()));
    if (context.store.cluster?.master?.kubernetes === kubernetes) return;
    await context.relock(context, async (_, store) => {
      const { master } = store.cluster ?? {};
      if (master) await store.update('cluster', { master: { ...master, kubernetes } });
    });
  },
});
