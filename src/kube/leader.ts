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
  /**
   * The `ADDRESS:PORT` on which it listens for as long as it campaigns. No two live processes can have the same one, so
   * a holder that gave this one is dead, and its lease is taken at once.
   */
  readonly address?: string;
  /** `LONG_LEASE`, if absent. */
  readonly timing?: LeaseTiming;
  readonly signal: AbortSignal;
  readonly onError?: (error: unknown) => void;
  /** Told each time that it finds the lease in other hands. */
  readonly onStandBy?: () => void;
}

export interface LeaseTiming {
  readonly leaseMs: number;
  /** A leader stops this long after its last renewal was sent, before anyone else may start. */
  readonly giveUpMs: number;
  readonly renewEveryMs: number;
  readonly lookEveryMs: number;
  readonly callMs: number;
}

/** With nobody to take over, giving up under load only stops the work and lists everything again. */
const LONG_LEASE: LeaseTiming = {
  leaseMs: 30 * SECOND,
  giveUpMs: 25 * SECOND,
  renewEveryMs: 4 * SECOND,
  lookEveryMs: SECOND,
  callMs: 10 * SECOND,
};

/** A call that is lost in an election of etcd's leaves time for another. */
export const SHORT_LEASE: LeaseTiming = {
  leaseMs: 9 * SECOND,
  giveUpMs: 8 * SECOND,
  renewEveryMs: SECOND,
  lookEveryMs: SECOND / 2,
  callMs: 3 * SECOND,
};

// `IDENTITY@ADDRESS:PORT`. It names the holder, since one that gives no address leaves its predecessor's in place.
const HOLDER_ADDRESS = 'kube-up.dev/holder-address';

/** Where the holder listens, if it has said so. */
export function holderAddressOf({ metadata, spec }: Lease): string | undefined {
  const [identity, address] = metadata.annotations?.[HOLDER_ADDRESS]?.split('@') ?? [];
  return identity === spec.holderIdentity ? address : undefined;
}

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
  private readonly timing: LeaseTiming;

  constructor(private readonly options: LeaderOptions) {
    this.timing = options.timing ?? LONG_LEASE;
  }

  /** Returns false if the signal aborted first. */
  async campaign(): Promise<boolean> {
    const { signal } = this.options;
    while (!signal.aborted) {
      const outcome = await this.claim();
      if (outcome === 'ours') return !signal.aborted;
      if (outcome === 'theirs') this.options.onStandBy?.();
      await this.rest(this.timing.lookEveryMs, signal);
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
      .replace(Lease, vacant, { timeoutMs: this.timing.callMs })
      .catch(this.options.onError ?? (() => undefined));
  }

  private async keepRenewing(term: AbortController): Promise<void> {
    const { clock } = this.options;
    const { giveUpMs, renewEveryMs, lookEveryMs } = this.timing;
    for (let outcome = 'ours'; !term.signal.aborted;) {
      const cancel = clock.after(this.renewedAt + giveUpMs - clock.now(), () => term.abort());
      await this.rest(outcome === 'ours' ? renewEveryMs : lookEveryMs, term.signal);
      if (!term.signal.aborted) outcome = await this.claim();
      cancel();
      if (outcome === 'theirs') term.abort();
    }
  }

  private async claim(): Promise<'ours' | 'theirs' | 'unknown'> {
    const { api, clock, namespace, name, identity, address, onError } = this.options;
    const call = { timeoutMs: this.timing.callMs };
    const held = this.held;
    this.held = undefined;
    try {
      const lease = held ?? (await ifPresent(api.get(Lease, { namespace, name }, call)));
      if (lease && !this.mayTake(lease)) return 'theirs';
      const sentAt = clock.now();
      const spec = this.claimed(lease?.spec, sentAt);
      const metadata = { ...(lease?.metadata ?? { namespace, name }) };
      if (address) metadata.annotations = { ...metadata.annotations, [HOLDER_ADDRESS]: `${identity}@${address}` };
      this.held = await (lease
        ? api.replace(Lease, { ...lease, metadata, spec }, call)
        : api.create(Lease, { metadata, spec }, call));
      this.renewedAt = sentAt;
      return 'ours';
    } catch (error) {
      if (!isConflict(error) && !isAlreadyExists(error)) onError?.(error);
      return 'unknown';
    }
  }

  private mayTake(lease: Lease): boolean {
    const { metadata, spec } = lease;
    const { identity, address } = this.options;
    if (!spec.holderIdentity || spec.holderIdentity === identity) return true;
    if (address && address === holderAddressOf(lease)) return true;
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
      leaseDurationSeconds: this.timing.leaseMs / SECOND,
    };
  }

  private rest(ms: number, signal: AbortSignal): Promise<void> {
    return pause(this.options.clock, ms, signal).catch(() => undefined);
  }
}
