import { required } from '../../aws/index.js';
import type { KubeClient } from '../../kube/index.js';
import { joinTokenFor, patienceWith } from '../../machines/index.js';
import { alsoStoppedBy } from '../../records/holder.js';
import type { Store } from '../../records/store.js';
import { step, type StepContext } from '../graph/step.js';
import { launchSiteOf } from '../records.js';
import { loadBackup } from '../restore/load.js';
import { mastersIn } from '../survey/inventory.js';
import { consoleOfLiving, replaceRemedy, untilServing, withConsole } from './boot-watch.js';
import { learnClusterCa } from './cluster-ca.js';
import { connectToCluster } from './connection.js';
import { type Master, mastersRunning } from './instance.js';

/** Returns the records, once they have the CA that the first master made. */
async function withClusterCa(context: StepContext, master: Master): Promise<Store> {
  const { store, settings, clock } = context;
  if (store.secrets?.clusterCaCert) return store;
  const { id, publicIp, clientToken = '' } = master;
  const joinToken = store.secrets?.joinToken ?? joinTokenFor(clientToken, launchSiteOf(store, settings).joinKey);
  const booting = { publicIp, joinToken, consoleLog: () => consoleOfLiving(context, id) };
  const waiting = { ...context, withinMs: patienceWith(master, clock.now()) };
  const clusterCaCert = await withConsole(context, id, learnClusterCa(booting, waiting));
  return context.relock(context, async (_, fresh) => {
    await fresh.update('secrets', { clusterCaCert, joinToken: undefined });
    return fresh;
  });
}

export const clientFor = async (context: StepContext, store: Store, { publicIp }: Master): Promise<KubeClient> =>
  required(await connectToCluster(context, store, publicIp), 'client for a master that has booted');

/** The first that serves. Which of several that is depends on whose disks are left. */
async function anyServing(context: StepContext, store: Store, masters: readonly Master[]): Promise<KubeClient> {
  const found = new AbortController();
  const until = alsoStoppedBy(context, found.signal);
  const waits = masters.map(async (master) => untilServing(until, master, await clientFor(context, store, master)));
  try {
    return await Promise.any(waits);
  } catch (error) {
    throw (error as AggregateError).errors[0];
  } finally {
    found.abort();
  }
}

/** The records as they are once a master has booted, beside a client of a master that serves. */
export const anyMaster = step({
  title: 'Kubernetes API',
  needs: { masters: mastersRunning },
  needsMachines: true,
  *review({ unreachable, store, inventory }) {
    const { id: subject } = mastersIn(inventory).find(({ state }) => state === 'running') ?? {};
    if (!subject) return;
    if (unreachable) {
      const remedy = `${unreachable.remedy}${store.cluster?.layout ? ` ${replaceRemedy(subject)}` : ''}`;
      yield { code: 'api-unreachable', subject, ...unreachable, remedy };
    } else if (!store.secrets?.clusterCaCert) {
      const change = { action: 'change', what: `Wait for the master ${subject} to boot` } as const;
      yield { code: 'master-booting', subject, message: `The master ${subject} has not finished its boot.`, change };
    }
  },
  async run(context, { masters }) {
    const first = required(masters[0], 'master');
    const store = await withClusterCa(context, first);
    if (context.cluster && masters.length > 1) return { store, api: context.cluster.client };
    const isRestoring = store.cluster?.restore?.phase === 'fenced';
    const api = await (isRestoring
      ? loadBackup(context, first, await clientFor(context, store, first))
      : anyServing(context, store, masters));
    return { store, api };
  },
});

export const kubernetesApi = step({
  title: 'Kubernetes client',
  needs: { anyMaster },
  quiet: true,
  run: (_, { anyMaster }) => anyMaster.api,
});
