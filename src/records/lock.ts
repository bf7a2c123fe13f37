// One changing command at a time, across machines. SSM can only create a name that is absent, so each holder takes
// the next number, and holds the lock for as long as that is the highest.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import {
  type Aws,
  createParameter,
  deleteParameters,
  FAULT_PATIENCE_MS,
  overwriteParameter,
  parametersUnder,
  type Tags,
} from '../aws/index.js';
import { pause, SECOND } from '../base/clock.js';
import { DeadlineError, KubeUpError } from '../base/errors.js';
import { done, notYet, waitFor } from '../base/wait.js';
import { tagsFor } from '../machines/index.js';
import { alsoStoppedBy, type Holder } from './holder.js';
import { describeHolding, type Holding, isHeld, type Lease, LEASE_MS, leasesIn, lockPath } from './lease.js';
import { formatRecord } from './schemas.js';

const RENEW_EVERY_MS = LEASE_MS / 4;
// We stop trusting our lease well before anyone else may take it.
const TRUST_MS = (LEASE_MS * 2) / 3;
const RELEASE_PATIENCE_MS = 3 * SECOND;

export interface LockRequest {
  readonly command: string;
  /** The user's own tags. */
  readonly tags?: Tags;
  /** How long to wait for another holder. */
  readonly withinMs?: number;
}

/** Runs `work` with a session whose every change first makes sure that the lock is still ours. */
export async function holdingLock<H extends Holder, T>(
  session: H,
  request: LockRequest,
  work: (locked: H, lock: Pick<Lock, 'dissolve'>) => Promise<T>,
): Promise<T> {
  const lock = await acquire(session, request);
  try {
    const locked = alsoStoppedBy(session, lock.lost.signal);
    return await work({ ...locked, aws: locked.aws.with({ beforeChange: () => lock.check() }) }, lock);
  } finally {
    await lock.release();
  }
}

// Between its changes a `grow` holds no lock, so a lease of its own shows that it still lives.
const growOf = ({ place }: Holder): string => `${place.name}/grow`;

/** Takes that lease from whoever has it, and returns a way to give it up. */
export async function announceGrow(locked: Holder, request: LockRequest): Promise<() => Promise<void>> {
  const session = { ...locked, aws: locked.aws.with({ beforeChange: undefined }) };
  const lease = await claim(session, request, await readLeases(session.aws, growOf(session)), growOf(session));
  return async () => lease?.release();
}

/** The lease of one that was killed looks held for a while, so this waits until it is renewed or runs out. */
export async function isGrowRunning(session: Holder): Promise<boolean> {
  const { aws, clock, signal } = session;
  const seenAt = clock.now();
  let first: number | undefined;
  return waitFor('the earlier grow', { clock, signal, everyMs: SECOND, withinMs: 2 * LEASE_MS }, async () => {
    const holding = (await readLeases(aws, growOf(session)))[0]?.holding;
    if (!holding || !isHeld(holding, { host: hostname(), now: clock.now(), seenAt })) return done(false);
    return (first ??= holding.renewedAt) === holding.renewedAt ? notYet('no renewal') : done(true);
  });
}

const readLeases = async (aws: Aws, cluster: string): Promise<Lease[]> =>
  leasesIn(await parametersUnder(aws, lockPath(cluster)));

async function acquire(session: Holder, request: LockRequest): Promise<Lock> {
  const { aws, clock, signal, place } = session;
  const firstSeen = new Map<string, number>();
  const heldNow = ({ holding }: Lease): boolean => {
    if (!holding) return false;
    const renewal = `${holding.id} ${holding.renewedAt}`;
    const seenAt = firstSeen.get(renewal) ?? clock.now();
    firstSeen.set(renewal, seenAt);
    return isHeld(holding, { host: hostname(), now: clock.now(), seenAt });
  };
  let holder = 'another command is starting';
  const onSaw = (saw: string): void =>
    session.progress({ kind: 'notice', text: `Waiting for the cluster: ${(holder = saw)}.` });
  const waiting = { clock, signal, onSaw, everyMs: SECOND, withinMs: request.withinMs ?? FAULT_PATIENCE_MS };
  try {
    return await waitFor('the lock', waiting, async () => {
      const before = await readLeases(aws, place.name);
      const rival = before.find(heldNow)?.holding;
      if (rival) return notYet(describeHolding(rival));
      const lock = await claim(session, request, before);
      return lock ? done(lock) : notYet(holder);
    });
  } catch (cause) {
    if (!(cause instanceof DeadlineError)) throw cause;
    throw new KubeUpError(`Another command holds the cluster ${place.name}: ${holder}.`, {
      remedy: 'Run this again when it has finished. If it is killed, the cluster is free 30 seconds later.',
    });
  }
}

/** Nothing, if a rival got in between. */
async function claim(
  session: Holder,
  { command, tags = {} }: LockRequest,
  before: Lease[],
  subject = session.place.name,
): Promise<Lock | undefined> {
  const { aws, clock, place, caller } = session;
  const now = Math.floor(clock.now());
  // A first number from the clock is one that no deleted cluster has had.
  const name = `${lockPath(subject)}/${before[0] ? before[0].number + 1 : now}`;
  const holding = { id: randomUUID(), command, caller, host: hostname(), since: now, renewedAt: now, released: false };
  await createParameter(aws, { name, value: formatRecord(holding) }, tagsFor({ name: place.name, tags }));

  const lock = new Lock(aws.with({ signal: undefined }), subject, name, holding);
  try {
    const after = await readBack(session, subject, name);
    if (after.find((lease) => lease.name === name)?.holding?.id !== holding.id) return undefined;
    const others = after.filter((lease) => lease.name !== name);
    const isOld = (lease: Lease): boolean =>
      lease.holding?.released === true ||
      before.some((old) => old.name === lease.name && old.holding?.renewedAt === lease.holding?.renewedAt);
    if (after[0]?.name !== name || !others.every(isOld)) {
      await overwriteParameter(aws, { name, value: formatRecord({ ...holding, released: true }) });
      // Two that started together have both stepped back, and must not try again together.
      await pause(clock, Math.random() * 2 * SECOND, session.signal);
      return undefined;
    }
    await deleteParameters(
      aws,
      others.map((lease) => lease.name),
    );
    lock.keepRenewing();
    return lock;
  } catch (error) {
    await lock.release();
    throw error;
  }
}

/** A listing may trail the write that it follows. */
function readBack({ aws, clock, signal }: Holder, subject: string, name: string): Promise<Lease[]> {
  const giveUpAt = clock.now() + LEASE_MS / 3;
  return waitFor('SSM to list the lock', { clock, signal, everyMs: SECOND / 2, withinMs: LEASE_MS }, async () => {
    const leases = await readLeases(aws, subject);
    return leases.some((lease) => lease.name === name) || clock.now() > giveUpAt ? done(leases) : notYet('nothing');
  });
}

class Lock {
  readonly lost = new AbortController();
  private trustedUntil: number;
  private renewal: Promise<void> | undefined;
  private cancelTimer: (() => void) | undefined;
  private ended = false;

  constructor(
    private readonly aws: Aws,
    private readonly cluster: string,
    private readonly name: string,
    private readonly holding: Holding,
  ) {
    this.trustedUntil = holding.renewedAt + TRUST_MS;
  }

  keepRenewing(): void {
    if (this.ended || this.lost.signal.aborted) return;
    this.cancelTimer = this.aws.clock.after(RENEW_EVERY_MS, () => {
      // A renewal that fails is tried again by the next change, which then reports why.
      void this.renew()
        .catch(() => undefined)
        .then(() => this.keepRenewing());
    });
  }

  async check(): Promise<void> {
    if (this.aws.clock.now() >= this.trustedUntil) await this.renew();
    this.lost.signal.throwIfAborted();
  }

  /** Deletes these parameters and the lock with them, leaving nothing. */
  async dissolve(others: readonly string[]): Promise<void> {
    await this.check();
    await this.stopRenewing();
    await deleteParameters(this.aws, [...others.filter((name) => name !== this.name), this.name]);
  }

  /** If this fails, the lease runs out by itself. */
  async release(): Promise<void> {
    if (this.ended) return;
    await this.stopRenewing();
    await this.aws.with({ patienceMs: RELEASE_PATIENCE_MS }).briefly(LEASE_MS / 2, async (aws) => {
      await this.confirm(aws);
      await this.write(aws, { released: true });
    });
  }

  private async stopRenewing(): Promise<void> {
    this.ended = true;
    this.cancelTimer?.();
    await this.renewal?.catch(() => undefined);
  }

  private renew(): Promise<void> {
    return (this.renewal ??= this.renewOnce().finally(() => (this.renewal = undefined)));
  }

  private async renewOnce(): Promise<void> {
    // The change that asked for this has retries of its own.
    const aws = this.aws.with({ patienceMs: 0 });
    await this.confirm(aws);
    const renewedAt = aws.clock.now();
    await this.write(aws, { renewedAt });
    if (aws.clock.now() >= this.trustedUntil) await this.confirm(aws);
    this.trustedUntil = renewedAt + TRUST_MS;
  }

  private async confirm(aws: Aws): Promise<void> {
    const leases = await readLeases(aws, this.cluster);
    // A rival that stepped back has left a released lease, and took nothing.
    const highest = leases.find(({ holding }) => !holding?.released);
    if (highest?.name === this.name) return;
    const taker = highest?.holding ? `: ${describeHolding(highest.holding)}` : '';
    this.lost.abort(new KubeUpError(`This command lost its hold on the cluster${taker}.`));
    this.lost.signal.throwIfAborted();
  }

  private write(aws: Aws, fields: Partial<Holding>): Promise<void> {
    return overwriteParameter(aws, { name: this.name, value: formatRecord({ ...this.holding, ...fields }) });
  }
}
