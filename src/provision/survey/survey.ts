import {
  CLOCK_SKEW_MS,
  CONSISTENCY_PATIENCE_MS,
  FAULT_PATIENCE_MS,
  findInstances,
  findVolumes,
  type Instance,
} from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import type { KubeClient } from '../../kube/index.js';
import { isMaster, lookUpUnlisted, ownedBy, type Seen, slotOf, staleAmong } from '../../machines/index.js';
import type { Place } from '../../reports/types.js';
import { askIfReady, connectToCluster } from '../masters/connection.js';
import { slotIn } from '../masters/slots.js';
import { type RoleView, viewRole } from '../masters/role-view.js';
import type { ClusterRecord } from '../../records/schemas.js';
import { Store } from '../../records/store.js';
import { describePlace, notice, type Session } from '../session.js';
import { type BorrowedVpc, borrowedIdOf, viewBorrowed } from './borrowed-vpc.js';
import { type ClusterView, type NoView, viewCluster } from './cluster-view.js';
import { type Inventory, mastersIn, splitTwins, takeInventory, withoutBorrowed } from './inventory.js';
import { hasWholeNetwork, type Lag, mayHideTwin, stillUnseen } from './lag.js';

/** All that is known of a cluster at one moment. Plans and reports are pure functions of it. */
export interface Survey {
  readonly store: Store;
  /** Everything with the cluster's tag. */
  readonly everything: Inventory;
  /** The same, with one of each thing that there should be one of. */
  readonly inventory: Inventory;
  readonly twins: Inventory;
  /** Absent if the cluster has a VPC of its own. */
  readonly borrowed?: BorrowedVpc;
  readonly cluster: ClusterView | undefined;
  readonly unreachable: NoView | undefined;
  /** The ids of the masters whose API servers answer. */
  readonly serving: ReadonlySet<string>;
  /** Absent unless the records say that the masters have a role or are to get one, or that there are backups. */
  readonly role?: RoleView;
  /** The planner's part of all this. */
  readonly machines: Seen;
}

interface SurveyOptions {
  /** First waits for searches to show this much of what the last command asked for. */
  readonly awaits?: Lag;
  /** Waits out an API server that is away, because matches depend on what it says. */
  readonly insistent?: boolean;
  /** The VPC that a new cluster would be built in. */
  readonly vpc?: string;
}

/** Only reads. */
export async function takeSurvey(session: Session, options: SurveyOptions = {}): Promise<Survey> {
  const { awaits = 'launched', insistent } = options;
  const { aws, place } = session;
  const startedAt = session.clock.now();
  const [store, first] = await Promise.all([Store.read(aws, place.name), takeInventory(aws, ownedBy(place.name))]);
  const searched = await outwaitLag(session, store, first, startedAt, awaits);
  const masterId = store.cluster?.master?.id;
  const unlisted = await lookUpUnlisted(aws, searched.instances, masterId ? [masterId] : []);
  const borrowedId = borrowedIdOf(store.cluster, searched, options.vpc);
  const borrowed = borrowedId ? await viewBorrowed(aws, place.name, borrowedId) : undefined;
  const tagged = { ...searched, instances: [...searched.instances, ...unlisted.filter(isMaster)] };
  const everything = withoutBorrowed(tagged, borrowedId);
  const { kept: inventory, twins } = splitTwins(everything, borrowedId);

  const answering = await connectToMasters(session, store, inventory);
  const [client] = answering.values();
  const view = client && (await viewCluster(client, session, insistent ? FAULT_PATIENCE_MS : 0));
  const [cluster, unreachable] = view && 'message' in view ? [undefined, view] : [view, undefined];
  const { instances, routeTables } = inventory;
  const machines = {
    ...{ now: startedAt, boots: session.boots, instances, cluster, launches: store.recent.launches },
    routes: routeTables[0]?.routes ?? [],
    staleNodes: cluster ? await staleAmong(aws, cluster.nodes, instances) : [],
  };
  const role = await viewRole(session, store.cluster, mastersIn(inventory), cluster?.client);
  const serving = new Set(cluster ? answering.keys() : []);
  return { store, everything, inventory, twins, borrowed, cluster, unreachable, serving, role, machines };
}

/** Those that are ready, by id. If none is, or there is only one, the first that runs, so that it is asked why. */
async function connectToMasters(
  session: Session,
  store: Store,
  inventory: Inventory,
): Promise<Map<string, KubeClient>> {
  const clients: [string, KubeClient][] = [];
  // A restored API server is left alone until the former nodes are cleared out of it.
  for (const master of store.cluster?.restore?.phase === 'fenced' ? [] : mastersIn(inventory)) {
    const address = master.state === 'running' ? slotIn(inventory, slotOf(master)).address : undefined;
    const client = address && (await connectToCluster(session, store, address.publicIp));
    if (client) clients.push([master.id, client]);
  }
  if (clients.length < 2) return new Map(clients);
  const answers = await Promise.allSettled(clients.map(([, client]) => askIfReady(client, session.signal)));
  const ready = clients.filter((_, n) => answers[n]?.status === 'fulfilled');
  return new Map(ready.length > 0 ? ready : clients.slice(0, 1));
}

/** A search counts from when it began, since one that was throttled may be old when it ends. */
async function outwaitLag(
  session: Session,
  store: Store,
  first: Inventory,
  startedAt: number,
  lag: Lag,
): Promise<Inventory> {
  const { aws, clock, signal, place } = session;
  // The times were stored by another machine's clock, which may be ahead or behind.
  const giveUpAt = clock.now() + CONSISTENCY_PATIENCE_MS;
  // A command that only reads can launch no twin, so it need not wait for what may be old.
  const skewMs = lag === 'launched' ? 0 : CLOCK_SKEW_MS;
  const unseenIn = (inventory: Inventory, searchedAt: number): string | undefined =>
    searchedAt < giveUpAt
      ? (stillUnseen(inventory, store.recent, searchedAt, lag, store.cluster) ??
        stillUnseen(inventory, store.recent, searchedAt - skewMs, 'launched'))
      : undefined;
  const unseen = unseenIn(first, startedAt);
  if (!unseen) return first;
  notice(session, `Waiting to see whether EC2 lists ${unseen} that a command asked for a moment ago.`);
  const waiting = { clock, signal, everyMs: 5 * SECOND, withinMs: 2 * CONSISTENCY_PATIENCE_MS };
  const seeksTwin = mayHideTwin(store.recent, startedAt);
  let inventory = first;
  return waitFor("EC2's searches to catch up", waiting, async () => {
    const searchedAt = clock.now();
    if (hasWholeNetwork(inventory, store.cluster) && !seeksTwin) {
      const ours = ownedBy(place.name);
      const [instances, volumes] = await Promise.all([findInstances(aws, ours), findVolumes(aws, ours)]);
      inventory = { ...inventory, instances, volumes };
    } else {
      inventory = await takeInventory(aws, ownedBy(place.name));
    }
    const still = unseenIn(inventory, searchedAt);
    return still ? notYet(still) : done(inventory);
  });
}

/** Behind an endpoint that we do not know may be real machines, which we could neither admit nor drain. */
export function refuseUnknownEndpoint({ place, boots }: Session, { store, everything }: Survey): void {
  if (boots || place.target !== 'aws') return;
  if (!store.secrets?.clusterCaCert && minionsInPlay(place, store, everything).length === 0) return;
  throw new KubeUpError(`This cluster has booted, and kube-up dials no machine that ${place.endpoint} tells it of.`, {
    remedy: "Use AWS's own endpoint: leave out --endpoint, AWS_ENDPOINT_URL and the profile's endpoint_url.",
  });
}

/** For the commands that make no cluster. */
export function existingRecord(session: Session, store: Store): ClusterRecord {
  store.refuseDamage();
  if (store.cluster) return store.cluster;
  throw new KubeUpError(`Found nothing of ${describePlace(session.place)}.`, {
    remedy: 'Check --name and --region; `kube-up list` shows the clusters of a region. `kube-up up` makes one.',
  });
}

/** The minions that may be serving players. Only whole records can show that none has ever joined. */
export function minionsInPlay({ target }: Place, { cluster, secrets }: Store, { instances }: Inventory): Instance[] {
  const noneJoined = cluster && secrets && !secrets.clusterCaCert && !cluster.deployedBy;
  if (target === 'emulator' || noneJoined) return [];
  // A search can show one as pending for a while after it has begun to run.
  return instances.filter((instance) => !isMaster(instance) && ['pending', 'running'].includes(instance.state));
}
