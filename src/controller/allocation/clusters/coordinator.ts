// Takes one request through several clusters. It remembers no answer: a repeat is found by asking the clusters.
import { Code } from '@connectrpc/connect';
import { type Clock, pause, SECOND } from '../../../base/clock.js';
import { mapValues } from '../../../base/collections.js';
import { ANNOTATIONS, requestIdOf, type SecondServers, withoutKeys } from '../../../resources/index.js';
import type { Answer, Order } from '../reply.js';
import { type Cluster, failed, FIND_MS, NO_SERVER, type Tried } from './cluster.js';

const WAIT_FOR_OTHERS_MS = 5 * SECOND;
const ASK_AGAIN_MS = 50;
// With one more call after this, the answer still comes before a standby or the API server gives up.
const LAST_CALL_MS = 10 * SECOND;

export interface Route {
  /** The request's id, or one that was made up for it. */
  readonly requestId: string;
  readonly tried: readonly Cluster[];
  /** Only asked about the id. */
  readonly drained: readonly Cluster[];
  /** Whether the next cluster is still worth trying. */
  readonly isWanted: () => boolean;
}

/** How far a request with an id has got, for other clusters that work on the same one. */
interface Progress {
  readonly ticket: number;
  /** It has finished asking, and allocates. */
  isCommitted: boolean;
  /** It has let another cluster go first, perhaps after it asked that one. */
  mustAskAgain: boolean;
}

/** `SecondServers`, while it is worked out. */
type Warnings = Map<string, SecondServers[string]>;

interface Result {
  readonly answer: Answer;
  /** Whose answer it is. */
  readonly cluster?: Cluster;
}

const requestKey = (namespace: string, requestId: string): string => `${namespace}/${requestId}`;

export class Coordinator {
  private readonly running = new Map<string, { progress: Progress; answer: Promise<Answer> }>();
  /** A third cluster with the same request may have asked the one that served it a moment too soon. */
  private readonly recentlyServedElsewhere = new Set<string>();

  constructor(
    private readonly clock: Clock,
    private readonly random: () => number,
  ) {}

  async allocate(order: Order, route: Route): Promise<Answer> {
    const warnings: Warnings = new Map();
    if (requestIdOf(order.request) === undefined) {
      return marked(await this.tryInOrder(order, route, warnings, this.clock.now()), warnings, order);
    }
    const key = requestKey(order.namespace, route.requestId);
    const joined = this.running.get(key);
    if (joined) return joined.answer;
    const progress = { ticket: this.random(), isCommitted: false, mustAskAgain: false };
    const answer = this.findOrAllocate(order, route, warnings, progress)
      .then((result) => {
        if (progress.isCommitted && result.cluster?.isLocal === false) {
          this.recentlyServedElsewhere.add(key);
          this.clock.after(2 * FIND_MS, () => this.recentlyServedElsewhere.delete(key));
        }
        return marked(result, warnings, order);
      })
      .finally(() => this.running.delete(key));
    this.running.set(key, { progress, answer });
    return answer;
  }

  /** Whether another cluster, which has the same request and this ticket, must wait for us. */
  goesFirst(namespace: string, requestId: string, ticket: number): boolean {
    const key = requestKey(namespace, requestId);
    const { progress } = this.running.get(key) ?? {};
    if (progress && (progress.isCommitted || progress.ticket < ticket)) return true;
    // With the same ticket we are the asker, by a policy that leads back here.
    if (progress && progress.ticket > ticket) progress.mustAskAgain = true;
    return this.recentlyServedElsewhere.has(key);
  }

  private async findOrAllocate(order: Order, route: Route, warnings: Warnings, progress: Progress): Promise<Result> {
    const started = this.clock.now();
    // Of two servers, the caller was most likely told of the one that was tried later, once the other was given up.
    const clusters = [...[...route.tried].reverse(), ...route.drained];
    for (;;) {
      progress.mustAskAgain = false;
      const replies = await Promise.all(
        clusters.map(async (cluster) => ({ cluster, answer: await cluster.find(route.requestId, progress.ticket) })),
      );
      warnings.clear();
      for (const { cluster, answer } of replies) if (answer.failure) warnings.set(cluster.name, 'NotAsked');
      const [found, ...others] = replies.filter(({ answer }) => answer.state === 'Allocated');
      if (found) {
        for (const { cluster, answer } of others) {
          if (!isSameServer(answer, found.answer)) warnings.set(cluster.name, 'Found');
        }
        return found;
      }
      const isContested = progress.mustAskAgain || replies.some(({ answer }) => answer.isBusy);
      if (!isContested || this.clock.now() >= started + WAIT_FOR_OTHERS_MS) {
        progress.isCommitted = true;
        const result = await this.tryInOrder(order, route, warnings, started);
        // The cluster that went first may have taken a server in any of them.
        for (const { name } of isContested ? clusters : []) {
          if (name !== result.cluster?.name && !warnings.has(name)) warnings.set(name, 'NotAsked');
        }
        return result;
      }
      await pause(this.clock, ASK_AGAIN_MS);
    }
  }

  private async tryInOrder({ request }: Order, route: Route, warnings: Warnings, started: number): Promise<Result> {
    const outcomes: string[] = [];
    let last: Answer = NO_SERVER;
    for (const cluster of route.tried) {
      const { isLost, hasCheckedId, ...answer }: Tried = !route.isWanted()
        ? failed(Code.Unavailable, 'it was not tried, since the controller is stopping or the caller has gone')
        : !cluster.isLocal && this.clock.now() > started + LAST_CALL_MS
          ? failed(Code.DeadlineExceeded, 'no time was left to try it')
          : await cluster.allocate(request, route.requestId);
      if (hasCheckedId) warnings.delete(cluster.name);
      if (answer.state === 'Allocated') return { answer, cluster };
      if (isLost) warnings.set(cluster.name, 'ReplyLost');
      outcomes.push(`${cluster.name}: ${answer.failure?.message ?? answer.state}`);
      last = answer;
    }
    const message = `No cluster gave a server. ${outcomes.join('. ')}`;
    return { answer: last.failure ? failed(last.failure.code, message) : last };
  }
}

/** Two policies can lead to one cluster. */
const isSameServer = (a: Answer, b: Answer): boolean =>
  a.gameServerName === b.gameServerName && a.address === b.address;

/** The marks go among the server's annotations, the one place that Agones's clients pass on. They are never stored. */
function marked({ answer, cluster }: Result, warnings: Warnings, { wasSent }: Order): Answer {
  // The caller does not know that a lost leader had the request, and would take `NotAsked` for harmless.
  const seconds = mapValues(Object.fromEntries(warnings), (why) => (wasSent && why === 'NotAsked' ? 'ReplyLost' : why));
  const annotations = {
    ...withoutKeys(answer.metadata?.annotations, [ANNOTATIONS.secondServerPossible]),
    ...(cluster && { [ANNOTATIONS.sourceCluster]: cluster.name, [ANNOTATIONS.sourceNamespace]: cluster.namespace }),
    ...(warnings.size > 0 && { [ANNOTATIONS.secondServerPossible]: JSON.stringify(seconds) }),
  };
  return Object.keys(annotations).length > 0 ? { ...answer, metadata: { ...answer.metadata, annotations } } : answer;
}
