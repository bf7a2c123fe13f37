// For the daily commands, which work on a cluster that is up.
import { consoleOutput, findAddresses, findInstances } from '../../aws/index.js';
import { KubeUpError } from '../../base/errors.js';
import type { ClusterSettings, Settings } from '../../config/index.js';
import type { KubeClient } from '../../kube/index.js';
import { ownedBy } from '../../machines/index.js';
import { connectToAny, contextNameOf, type Kubeconfig, writeKubeconfig } from '../masters/connection.js';
import { attachedAddresses } from '../masters/slots.js';
import { instanceNamed } from '../minions/departures.js';
import type { CommandOptions } from '../options.js';
import { Store } from '../../records/store.js';
import type { LinkFacts } from '../../reports/links.js';
import type { Place } from '../../reports/types.js';
import { refuseDuringRestore } from '../restore/unfinished.js';
import { withSession } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import { existingRecord } from '../survey/survey.js';

export interface OpenCluster {
  readonly place: Place;
  /** As stored. */
  readonly settings: Settings;
  /** The caller closes it. */
  readonly client: KubeClient;
  readonly kubeconfig: Kubeconfig;
  readonly contextName: string;
  readonly linked: LinkFacts;
}

export function openCluster(options: CommandOptions): Promise<OpenCluster> {
  return withSession(options, async (session) => {
    const { aws, place } = session;
    const [store, addresses] = await Promise.all([
      Store.read(aws, place.name),
      findAddresses(aws, ownedBy(place.name)),
    ]);
    const record = existingRecord(session, store);
    if (!session.boots) {
      throw new KubeUpError(`Nothing boots at ${place.endpoint}, so there is no Kubernetes to talk to.`, {
        remedy: 'For a cluster that runs on this machine, use --local.',
      });
    }
    refuseDuringRestore(record);
    const own = attachedAddresses(addresses);
    const client = await connectToAny(session, store, own);
    if (!client)
      throw new KubeUpError(`The cluster ${place.name} is not up.`, { remedy: 'Finish it with `kube-up up`.' });
    session.connections.delete(client);
    return {
      place,
      settings: storedSettingsOf(session, store),
      client,
      kubeconfig: await writeKubeconfig(session, client, own),
      contextName: contextNameOf(place),
      linked: { links: store.links, addresses: own.map(({ publicIp }) => publicIp) },
    };
  });
}

/** The console of one of the cluster's instances, by its id or the start of it. */
export function consoleLog(options: CommandOptions & { readonly id: string }): Promise<string> {
  return withSession(options, async ({ aws, place }) => {
    const { id } = instanceNamed(await findInstances(aws, ownedBy(place.name)), options.id);
    return consoleOutput(aws, id);
  });
}

export type StoredSettings = ClusterSettings & { readonly kubernetes?: string };

/** Nothing, if there is no such cluster. */
export function storedSettings(options: CommandOptions): Promise<StoredSettings | undefined> {
  return withSession(options, async ({ aws, place }) => {
    const store = await Store.read(aws, place.name);
    store.refuseDamage();
    return store.cluster && { ...store.cluster.settings, kubernetes: store.cluster.versions.kubernetes.slice(1) };
  });
}
