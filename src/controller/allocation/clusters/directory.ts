// Follows the policies, keeps a connection to each cluster that they name, and says in each one's status how that stands.
import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../../base/clock.js';
import { timestampOf } from '../../../base/timestamp.js';
import { done, notYet, waitFor } from '../../../base/wait.js';
import { ifPresent, type Index, keyOf, type WatchCache, type WorkQueue } from '../../../kube/index.js';
import { type LabelSelector, matchesSelector } from '../../../resources/core/index.js';
import {
  type AllocationPolicyStatus,
  clusterNameOf,
  GameServerAllocationPolicy as Policy,
} from '../../../resources/index.js';
import { cacheOf, type ControllerContext, queueOf } from '../../context.js';
import { OWN_WRITE } from '../../writes.js';
import { ALLOCATE_MS, RemoteCluster } from './remote.js';

const LISTED_WITHIN_MS = 3 * SECOND;
const LOOK_EVERY_MS = 20;
const WRITES_AT_ONCE = 2;

interface Entry {
  readonly policy: Policy;
  readonly cluster: RemoteCluster;
  readonly stop: AbortController;
}

export class Directory {
  private readonly policies: WatchCache<Policy>;
  private readonly byNamespace: Index<Policy>;
  private readonly statuses: WorkQueue;
  private readonly entries = new Map<string, Entry>();
  /** Those of changed policies, whose last calls may still be answered. */
  private readonly closing = new Set<AbortController>();
  private isRunning = false;

  constructor(private readonly context: ControllerContext) {
    this.policies = cacheOf(context, Policy);
    this.byNamespace = this.policies.index(({ metadata }) => metadata.namespace);
    this.statuses = queueOf(context, 'policies status', WRITES_AT_ONCE, (key) => this.writeStatus(key));
    this.policies.onChange((before, after) => {
      const policy = after ?? before;
      if (policy && this.isRunning) this.follow(keyOf(policy.metadata));
    });
  }

  get remotes(): Iterable<Omit<Entry, 'stop'>> {
    return this.entries.values();
  }

  async select(namespace: string, selector: LabelSelector): Promise<Policy[]> {
    const waiting = { clock: this.context.clock, everyMs: LOOK_EVERY_MS, withinMs: LISTED_WITHIN_MS };
    await waitFor('the list of policies', waiting, () => (this.isRunning ? done(undefined) : notYet('no answer')));
    return this.byNamespace.get(namespace).filter(({ metadata }) => matchesSelector(selector, metadata.labels));
  }

  /** Nothing for a policy that names this cluster. */
  remoteOf({ metadata }: Policy): RemoteCluster | undefined {
    return this.entries.get(keyOf(metadata))?.cluster;
  }

  /** Runs for one term. */
  async run(signal: AbortSignal): Promise<void> {
    const start = async (): Promise<void> => {
      await this.policies.synced(signal);
      this.isRunning = true;
      for (const { metadata } of this.policies.values()) this.follow(keyOf(metadata));
      await this.statuses.run(signal);
    };
    try {
      await Promise.all([this.policies.run(signal), start()]);
    } finally {
      this.isRunning = false;
      for (const stop of [...this.closing, ...Array.from(this.entries.values(), ({ stop }) => stop)]) stop.abort();
      this.entries.clear();
    }
  }

  private follow(key: string): void {
    const { api, clock } = this.context;
    const [policy, former] = [this.policies.get(key), this.entries.get(key)];
    const connection = policy?.spec.connectionInfo;
    const onChange = (): void => this.statuses.add(key);
    onChange();
    if (isDeepStrictEqual(connection, former?.policy.spec.connectionInfo)) return;
    if (former) this.close(key, former);
    if (!policy || !connection?.allocationEndpoints) return;
    const secret = { namespace: policy.metadata.namespace, name: connection.secretName ?? '' };
    const cluster = new RemoteCluster({ api, clock, name: clusterNameOf(policy), connection, secret, onChange });
    const stop = new AbortController();
    this.entries.set(key, { policy, cluster, stop });
    // It fails only by being stopped.
    cluster.run(stop.signal).catch(() => undefined);
  }

  private close(key: string, { stop }: Entry): void {
    this.entries.delete(key);
    this.closing.add(stop);
    const cancel = this.context.clock.after(ALLOCATE_MS, () => stop.abort());
    stop.signal.addEventListener('abort', () => {
      cancel();
      this.closing.delete(stop);
    });
  }

  private async writeStatus(key: string): Promise<undefined> {
    const { api, clock, log } = this.context;
    const [policy, remote] = [this.policies.get(key), this.entries.get(key)?.cluster];
    if (!policy || remote?.isKnown === false) return;
    const status = statusOf(policy, remote, clock.now());
    if (isDeepStrictEqual(JSON.parse(JSON.stringify(status)), policy.status)) return;
    if (remote && status.reachable !== policy.status?.reachable) {
      if (status.reachable) log.info({ policy: key }, 'The cluster answers');
      else log.warn({ policy: key, reason: status.message }, 'The cluster is passed over');
    }
    const json = [{ op: 'add', path: '/status', value: status }] as const;
    const options = { ...OWN_WRITE, subresource: 'status' };
    await ifPresent(this.policies.track(() => api.patch(Policy, policy.metadata, { json }, options)));
  }
}

function statusOf(policy: Policy, remote: RemoteCluster | undefined, now: number): AllocationPolicyStatus {
  const reachable = remote?.fault === undefined;
  return {
    observedGeneration: policy.metadata.generation,
    reachable,
    message: remote?.fault,
    since: policy.status?.reachable === reachable ? policy.status.since : timestampOf(now),
    endpoints: remote?.endpoints.map(({ address, state, fault }) => ({
      endpoint: address,
      reachable: reachable && state === 'up',
      message: fault,
    })),
  };
}
