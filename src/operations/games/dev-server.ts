// `kube-up sdk SERVER`: a game on a desk reports to its GameServer in a cluster.
import { type ListenOptions, serveRecord, type StandaloneSdk } from '../../agent/standalone.js';
import { ClusterRecord } from '../../agent/store/cluster-record.js';
import { mergePatch } from '../../agent/store/merge-patch.js';
import { pause, SECOND, systemClock as clock } from '../../base/clock.js';
import { KubeUpError, messageOf, UsageError } from '../../base/errors.js';
import { done, notYet } from '../../base/wait.js';
import {
  Feed,
  ifPresent,
  isForbidden,
  type KubeApi,
  keyOf,
  Masters,
  type Query,
  type Ref,
  waitOnCluster,
} from '../../kube/index.js';
import { Pod } from '../../resources/core/index.js';
import { ANNOTATIONS, devAddressOf, GameServer, hasEnded, isDnsName, ownerOf } from '../../resources/index.js';
import type { Cluster } from '../context.js';

export interface DevServerOptions extends ListenOptions {
  readonly onListening: (sdk: StandaloneSdk) => void;
  /** Given one line for each change to the stored server, and for what else there is to tell. */
  readonly tell: (line: string) => void;
}

const LOOK_EVERY_MS = SECOND / 4;
const LAST_WRITES_MS = 5 * SECOND;
// The official SDKs throw when their connection breaks, so a game that has shut down gets time to exit first.
const LAST_CALLS_MS = 5 * SECOND;
const APPLY_AGAIN = 'Make it again with `kube-up apply -f FILE`.';

const watchOf = ({ namespace, name }: Ref): Query => ({ namespace, fieldSelector: `metadata.name=${name}` });

/** Only a server that no agent speaks for, once the controller has given it its address. */
async function findDevServer({ client, signal }: Cluster, ref: Ref): Promise<GameServer> {
  const key = keyOf(ref);
  const remedy = `Apply a GameServer with the annotation ${ANNOTATIONS.devAddress} and Static ports, and give its whole name.`;
  const look = async (): Promise<GameServer> => {
    const server = isDnsName(ref.name) ? await ifPresent(client.get(GameServer, ref, { signal })) : undefined;
    if (!server) throw new UsageError(`There is no GameServer ${key}.`, { remedy });
    const pod = await ifPresent(client.get(Pod, ref, { signal }));
    if (pod && ownerOf(pod, GameServer.kind)?.uid === server.metadata.uid) {
      throw new UsageError(`The GameServer ${key} has a pod, and its node's agent speaks for it.`, { remedy });
    }
    if (devAddressOf(server) === undefined) {
      throw new UsageError(`The GameServer ${key} is not a development server.`, { remedy });
    }
    if (hasEnded(server)) {
      throw new UsageError(`The GameServer ${key} has ended.`, { remedy: `Delete it, if it stays. ${APPLY_AGAIN}` });
    }
    return server;
  };
  const first = await look();
  // A role that only reads is refused now, and not at the game's first call, which would seem to succeed.
  await client.patch(GameServer, ref, { merge: {} }, { dryRun: true, signal });
  await client.list(GameServer, { ...watchOf(ref), signal });
  if (first.status.address) return first;
  const waiting = { clock, signal, withinMs: 30 * SECOND, remedy: 'Read `kube-up logs controller`.' };
  return waitOnCluster(`the controller to give ${key} its address`, waiting, async () => {
    const server = await look();
    return server.status.address ? done(server) : notYet('it has none');
  });
}

/** Without what changes at every write. */
function shown({ metadata: { labels, annotations = {} }, status }: GameServer): object {
  const own = Object.entries(annotations).filter(([key]) => !/^(kube-up\.dev|kubectl\.kubernetes\.io)\//.test(key));
  return { metadata: { labels, annotations: Object.fromEntries(own) }, status };
}

/** Runs until the server is gone, or the cluster's signal aborts. */
export async function serveDevServer(cluster: Cluster, ref: Ref, options: DevServerOptions): Promise<void> {
  const server = await findDevServer(cluster, ref);
  const [key, serverUid, { tell }] = [keyOf(ref), server.metadata.uid ?? '', options];
  const masters = new Masters([cluster.client.connection, ...cluster.masters], clock);
  const servers = new Feed(masters, GameServer, { clock, ...watchOf(ref) });
  let [last, lastFailure] = [server, ''];
  const record = new ClusterRecord(
    { ...ref, serverUid, ips: [] },
    {
      get api(): KubeApi {
        return masters.client;
      },
      servers,
      clock,
      onError(error) {
        if (messageOf(error) !== lastFailure && !masters.trouble) tell(`Cannot store a change: ${messageOf(error)}`);
        lastFailure = messageOf(error);
      },
    },
  );
  record.assume({ stored: server, draft: server });
  servers.onChange((_before, after) => {
    record.observe(after);
    if (after?.metadata.uid !== serverUid) return;
    const changes = mergePatch(shown(last), shown(after));
    if (changes) tell(JSON.stringify(changes));
    last = after;
  });
  const isGone = (): boolean => servers.hasSynced && servers.get(key)?.metadata.uid !== serverUid;

  const sdk = await serveRecord(record, server, { ...options, refusesPages: true }, clock);
  const ending = new AbortController();
  const following = Promise.all([masters.run(ending.signal), servers.run(ending.signal)]);
  try {
    options.onListening(sdk);
    tell(`The GameServer ${key} is ${server.status.state}.`);
    if (!/^(127\.|::1$|localhost$)/.test(sdk.address))
      tell(`Whoever reaches this computer's SDK ports can change or end it.`);
    for (let wasAway = false; !isGone() && !cluster.signal?.aborted; await pause(clock, LOOK_EVERY_MS)) {
      const trouble = masters.trouble ?? (isForbidden(servers.failure) ? messageOf(servers.failure) : undefined);
      if (wasAway === Boolean(trouble)) continue;
      wasAway = !wasAway;
      tell(wasAway ? `The game's changes wait until the cluster answers. ${trouble}` : 'The cluster answers again.');
    }
    await sdk.close(isGone() ? LAST_CALLS_MS : 0);
    if (!isGone()) await record.until(({ stored, draft }) => !mergePatch(stored, draft), LAST_WRITES_MS);
    const { stored = last, draft = last } = record.versions ?? {};
    tell(judgeEnding(key, { stored, draft }, isGone()));
  } finally {
    record.close();
    ending.abort();
    await following;
  }
}

/** Throws if the game has not had its way. */
function judgeEnding(key: string, { stored, draft }: Record<'stored' | 'draft', GameServer>, isGone: boolean): string {
  if (draft.status.state === 'Shutdown' && (isGone || hasEnded(stored))) {
    return `The GameServer ${key} has shut down, and is removed. ${APPLY_AGAIN}`;
  }
  if (isGone) throw new KubeUpError(`The GameServer ${key} was deleted.`, { remedy: APPLY_AGAIN });
  if (mergePatch(stored, draft)) {
    throw new KubeUpError(`The game's last changes may not have reached the GameServer ${key}.`, {
      remedy: 'Run the same command once the cluster answers, and start the game again.',
    });
  }
  const offered = stored.status.state === 'Ready' ? ', so matchmakers can still allocate it' : '';
  return `The GameServer ${key} stays ${stored.status.state}${offered}.`;
}
