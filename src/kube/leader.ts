import { type Clock, pause, SECOND } from '../base/clock.js';
import { KubeUpError } from '../base/errors.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { ifPresent, type KubeApi } from './api.js';
import { isAlreadyExists, isConflict } from './errors.js';

export interface Lease extends KubeObject {
  spec: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const Lease: Kind<Lease> = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
};

export interface LeaderOptions {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly namespace: string;
  readonly name: string;
  /** No two live processes may share it. A restart under the same identity leads again at once. */
  readonly identity: string;
  readonly signal: AbortSignal;
  readonly onError?: (error: unknown) => void;
}

// Long, because giving up under load stops allocation and lists everything again. A clean stop hands over at once.
const LEASE_MS = 30 * SECOND;
// A leader stops this long after its last renewal was sent, well before anyone else may start.
const GIVE_UP_MS = 25 * SECOND;
const RENEW_EVERY_MS = 4 * SECOND;
const LOOK_EVERY_MS = SECOND;
const CALL_MS = 10 * SECOND;

/**
 * Runs `lead` whenever this process holds the lease, until the signal aborts or `lead` ends by itself.
 * Losing the lease aborts the signal that `lead` was given; it is called afresh if the lease is won again.
 */
export async function whileLeader(options: LeaderOptions, lead: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const candidate = new Candidate(options);
  try {
    while (await candidate.campaign()) {
      const lost = await candidate.serveTerm(lead);
      if (!lost) return;
      options.onError?.(new KubeUpError(`Lost the lease ${options.name}, and stopped leading until it is won again.`));
    }
  } finally {
    await candidate.release();
  }
}

class Candidate {
  private held: Lease | undefined;
  private renewedAt = 0;
  /** Clocks differ between machines, so another's lease ages from when we first saw its current version. */
  private seen: { version?: string; at: number } | undefined;

  constructor(private readonly options: LeaderOptions) {}

  /** Returns false if the signal aborted first. */
  async campaign(): Promise<boolean> {
    const { signal } = this.options;
    while (!signal.aborted) {
      if ((await this.claim()) === 'ours') return !signal.aborted;
      await this.rest(LOOK_EVERY_MS, signal);
    }
    return false;
  }

  /** Returns whether the term ended because the lease was lost. */
  async serveTerm(lead: (signal: AbortSignal) => Promise<void>): Promise<boolean> {
    const { signal } = this.options;
    const term = new AbortController();
    const end = (): void => term.abort();
    signal.addEventListener('abort', end);
    const renewing = this.keepRenewing(term);
    try {
      await lead(term.signal);
      return term.signal.aborted && !signal.aborted;
    } catch (error) {
      if (!term.signal.aborted) throw error;
      if (error !== term.signal.reason) this.options.onError?.(error);
      return !signal.aborted;
    } finally {
      end();
      signal.removeEventListener('abort', end);
      await renewing;
    }
  }

  /** Spares the next leader the wait. */
  async release(): Promise<void> {
    if (!this.held) return;
    const vacant = { ...this.held, spec: { ...this.held.spec, holderIdentity: undefined } };
    await this.options.api
      .replace(Lease, vacant, { timeoutMs: CALL_MS })
      .catch(this.options.onError ?? (() => undefined));
  }

  private async keepRenewing(term: AbortController): Promise<void> {
    const { clock } = this.options;
    for (let outcome = 'ours'; !term.signal.aborted;) {
      const cancel = clock.after(this.renewedAt + GIVE_UP_MS - clock.now(), () => term.abort());
      await this.rest(outcome === 'ours' ? RENEW_EVERY_MS : LOOK_EVERY_MS, term.signal);
      if (!term.signal.aborted) outcome = await this.claim();
      cancel();
      if (outcome === 'theirs') term.abort();
    }
  }

  private async claim(): Promise<'ours' | 'theirs' | 'unknown'> {
    const { api, clock, namespace, name, onError } = this.options;
    const call = { timeoutMs: CALL_MS };
    const held = this.held;
    this.held = undefined;
    try {
      const lease = held ?? (await ifPresent(api.get(Lease, { namespace, name }, call)));
      if (lease && !this.mayTake(lease)) return 'theirs';
      const sentAt = clock.now();
      const spec = this.claimed(lease?.spec, sentAt);
      this.held = await (lease
        ? api.replace(Lease, { ...lease, spec }, call)
        : api.create(Lease, { metadata: { namespace, name }, spec }, call));
      this.renewedAt = sentAt;
      return 'ours';
    } catch (error) {
      if (!isConflict(error) && !isAlreadyExists(error)) onError?.(error);
      return 'unknown';
    }
  }

  private mayTake({ metadata, spec }: Lease): boolean {
    if (!spec.holderIdentity || spec.holderIdentity === this.options.identity) return true;
    const now = this.options.clock.now();
    if (!this.seen || this.seen.version !== metadata.resourceVersion)
      this.seen = { version: metadata.resourceVersion, at: now };
    return now - this.seen.at >= (spec.leaseDurationSeconds ?? 0) * SECOND;
  }

  private claimed(before: Lease['spec'] | undefined, now: number): Lease['spec'] {
    const holderIdentity = this.options.identity;
    // Lease times have six decimal places.
    const renewTime = new Date(now).toISOString().replace('Z', '000Z');
    const takeOver = { acquireTime: renewTime, leaseTransitions: before ? (before.leaseTransitions ?? 0) + 1 : 0 };
    return {
      ...(before?.holderIdentity === holderIdentity ? before : takeOver),
      holderIdentity,
      renewTime,
      leaseDurationSeconds: LEASE_MS / SECOND,
    };
  }

  private rest(ms: number, signal: AbortSignal): Promise<void> {
    return pause(this.options.clock, ms, signal).catch(() => undefined);
  }
}
