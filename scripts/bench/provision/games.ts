// Starts one program 40 times, as a fleet or as plain pods, and stops the clock when each has answered a datagram.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { MINUTE, systemClock } from '../../../src/base/clock.js';
import { groupBy } from '../../../src/base/collections.js';
import type { Kind, KubeObject } from '../../../src/base/kube-object.js';
import { done, notYet, waitFor } from '../../../src/base/wait.js';
import { DEFAULT_NODE_IMAGE } from '../../../src/config/defaults.js';
import { type KubeApi, WatchCache } from '../../../src/kube/index.js';
import { type EnvVar, Node, Pod, type PodSpec } from '../../../src/resources/core/index.js';
import { Fleet, GameServer } from '../../../src/resources/index.js';
import { LocalCluster } from '../../../test/support/local-cluster.js';
import { play } from '../../../test/support/player.js';
import { timed, type Timing, untilIdle } from './stopwatch.js';

export const GAMES = 40;
const MINIONS = 2;
const UNEVEN_BY = 5;

const REF = { namespace: 'default', name: 'bench' };
const LABELS = { bench: 'game' };
const OURS = { namespace: REF.namespace, labelSelector: 'bench=game' };
const GAME_PORT = 7654;
// In the range that the minions open.
const FIRST_PLAIN_PORT = 7500;
const ASK_EVERY_MS = 50;

const CONTAINER = {
  name: 'game',
  image: DEFAULT_NODE_IMAGE,
  // Not from a ConfigMap: a node's first read of one is sometimes refused, which costs either contender a second.
  command: ['node', '--input-type=module', '-e', readFileSync(new URL('game.mjs', import.meta.url), 'utf8')],
  resources: { requests: { cpu: '10m', memory: '32Mi' } },
};

const POD: PodSpec = {
  // A game's pod has no token either.
  automountServiceAccountToken: false,
  securityContext: { runAsUser: 1000, runAsNonRoot: true },
  containers: [CONTAINER],
};

const FLEET: object = {
  replicas: GAMES,
  // The scheduler spreads the plain pods over both minions too.
  scheduling: 'Distributed',
  template: {
    metadata: { labels: LABELS },
    spec: { ports: [{ containerPort: GAME_PORT }], template: { metadata: { labels: LABELS }, spec: POD } },
  },
};

interface Endpoint {
  readonly address: string;
  readonly port: number;
}

export interface Contender<T extends KubeObject> {
  readonly kind: Kind<T>;
  start(api: KubeApi): Promise<unknown>;
  /** Where players reach it, once they may. */
  endpointOf(object: T, nodes: readonly Node[]): Endpoint | undefined;
}

export const AS_FLEET: Contender<GameServer> = {
  kind: GameServer,
  start: (api) => api.create(Fleet, { metadata: REF, spec: FLEET as Fleet['spec'] }),
  endpointOf: ({ status: { state, address, ports: [first] = [] } }) =>
    state === 'Ready' && address && first ? { address, port: first.port } : undefined,
};

function plainPod(n: number, env: EnvVar[]): Pod {
  const ports = [{ containerPort: GAME_PORT, hostPort: FIRST_PLAIN_PORT + n, protocol: 'UDP' as const }];
  return {
    metadata: { ...REF, name: `plain-${n}`, labels: LABELS },
    spec: { ...POD, containers: [{ ...CONTAINER, ports, env }] },
  };
}

/** They are created directly and all at once, with no Deployment's batches to wait for. */
const asPlainPods = (env: EnvVar[]): Contender<Pod> => ({
  kind: Pod,
  start: (api) => Promise.all(Array.from({ length: GAMES }, (_, n) => api.create(Pod, plainPod(n, env)))),
  endpointOf({ spec }, nodes) {
    const { addresses } = nodes.find(({ metadata }) => metadata.name === spec.nodeName)?.status ?? {};
    const address = addresses?.find(({ type }) => type === 'ExternalIP')?.address;
    const port = spec.containers[0]?.ports?.[0]?.hostPort;
    return address && port ? { address, port } : undefined;
  },
});

/** The program makes the calls that it makes in a fleet, and each is refused at once. */
export const AS_PLAIN_PODS = asPlainPods([{ name: 'AGONES_SDK_HTTP_PORT', value: '9358' }]);
export const AS_PODS_WITH_NO_CALLS = asPlainPods([]);

/** Each start gets a new cluster: a kubelet clears up after deleted pods a minute later, which would slow the next. */
export async function gamesTrial<T extends KubeObject>(name: string, contender: Contender<T>): Promise<Timing> {
  const cluster = new LocalCluster(name);
  try {
    await cluster.up();
    return await timeStart(cluster.api, contender);
  } finally {
    await cluster.down();
  }
}

async function timeStart<T extends KubeObject>(api: KubeApi, contender: Contender<T>): Promise<Timing> {
  const { items: nodes } = await api.list(Node);
  const over = new AbortController();
  const cache = new WatchCache(api, contender.kind, { ...OURS, clock: systemClock, onError: console.error });
  void cache.run(over.signal);
  try {
    await cache.synced(over.signal);
    await untilIdle();
    const timing = await timed(async () => {
      await contender.start(api);
      await untilAllAnswer(() =>
        Array.from(cache.values(), (object) => [object.metadata.name, contender.endpointOf(object, nodes)]),
      );
    });
    await checkPods(api);
    return timing;
  } finally {
    over.abort();
  }
}

/** Only one silent game is asked at a time, so that the asking takes little from the machines. */
async function untilAllAnswer(games: () => [name: string, Endpoint | undefined][]): Promise<void> {
  const answered = new Set<string>();
  await waitFor(`${GAMES} games to answer`, { everyMs: ASK_EVERY_MS, withinMs: 2 * MINUTE }, async () => {
    for (const [name, endpoint] of games()) {
      if (!endpoint || answered.has(name)) continue;
      const answer = await play(endpoint.address, endpoint.port, 'hello', ASK_EVERY_MS);
      if (!answer) break;
      assert.equal(answer, name);
      answered.add(name);
    }
    return answered.size === GAMES ? done(undefined) : notYet(`${answered.size} have`);
  });
}

async function checkPods(api: KubeApi): Promise<void> {
  const { items } = await api.list(Pod, OURS);
  assert.equal(items.length, GAMES);
  const shares = [...groupBy(items, ({ spec }) => spec.nodeName).values()].map((pods) => pods.length);
  assert.ok(Math.max(...shares) <= GAMES / MINIONS + UNEVEN_BY, `the minions hold ${shares.join(' and ')} pods`);
}
