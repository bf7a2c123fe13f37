// With several masters each runs a controller. One leads, and the others stand by: they serve admission themselves, and
// pass allocations on.
import { pause, SECOND } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { anySignal } from '../../base/signals.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { type LeaderOptions, SHORT_LEASE, whileLeader } from '../../kube/index.js';
import type { ControllerDependencies, Handler } from '../context.js';
import { runTogether, type Task } from '../term.js';
import { SharedCertificates } from './certificates.js';
import { Dispatcher } from './dispatcher.js';
import { LeaderLink, type Self } from './leader-link.js';
import { Roster } from './roster.js';
import { peerRoutes } from './routes.js';

const LOOK_EVERY_MS = 50;
// Together with the dispatcher's waits, these fit in the pod's 10 s of grace.
const DELISTED_WITHIN_MS = 4 * SECOND;
// Nothing tells us when the API servers and kube-proxy have seen a change of endpoints, or an answer has left.
const SPREAD_MS = SECOND;
const FLUSH_MS = 100;

interface Work {
  readonly lease: Omit<LeaderOptions, 'signal'>;
  readonly lead: (term: AbortSignal) => Promise<void>;
  /** They go on until the last request is answered. */
  readonly services: readonly Task[];
}

export class Peers {
  readonly certificates: SharedCertificates;
  readonly dispatcher: Dispatcher;
  readonly routes: Readonly<Record<string, Handler>>;
  private readonly link: LeaderLink;
  private readonly roster: Roster;
  private term: AbortSignal | undefined;

  constructor(
    private readonly dependencies: ControllerDependencies,
    self: Self,
  ) {
    this.certificates = new SharedCertificates(dependencies);
    this.link = new LeaderLink(dependencies, self, () => this.certificates.client);
    this.roster = new Roster(dependencies, self.nodeAddress);
    this.dispatcher = new Dispatcher({
      clock: dependencies.clock,
      holdsLease: () => this.term?.aborted === false,
      sendToLeader: (order, signal) => this.link.send(order, signal),
    });
    this.routes = peerRoutes({
      isPeer: this.certificates.isPeer,
      hear: (hello) => this.roster.hear(hello),
      allocate: this.dispatcher.allocateForPeer,
    });
  }

  /** Whether a leader answers, and has told the API servers of us. */
  get isStandingBy(): boolean {
    return this.link.welcome?.isListed ?? false;
  }

  /** Whether an allocation would reach a leader now, and this controller still wants any. */
  get canAllocate(): boolean {
    return !this.link.isLeaving && (this.dispatcher.allocatesHere || this.link.welcome !== undefined);
  }

  /** When the signal aborts it hands over at once, and serves on until requests have stopped coming. */
  async run({ lease, lead, services }: Work, signal: AbortSignal): Promise<void> {
    const left = new AbortController();
    const takePart = async (running: AbortSignal): Promise<void> => {
      await this.campaign(lease, lead, anySignal(signal, running));
      await this.leave(running);
      left.abort();
    };
    const standingBy: Task[] = [
      (running) => this.link.run(running),
      (running) => this.roster.dropWhileSilent(() => this.link.silentLeader, running),
    ];
    await runTogether([...services, ...standingBy, takePart], left.signal);
  }

  private async campaign(lease: Work['lease'], lead: Work['lead'], signal: AbortSignal): Promise<void> {
    // A leader with no certificate could serve nobody.
    while (!this.certificates.client && !signal.aborted) await pause(this.dependencies.clock, LOOK_EVERY_MS);
    await whileLeader({ ...lease, timing: SHORT_LEASE, signal }, (term) => {
      this.term = term;
      return runTogether([lead, (running) => this.roster.lead(running)], term);
    });
  }

  private async leave(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.dependencies;
    this.link.isLeaving = true;
    if (this.link.welcome || this.roster.standbys.length > 0) {
      const waiting = { clock, signal, everyMs: LOOK_EVERY_MS, withinMs: DELISTED_WITHIN_MS };
      await waitFor('the leader to take this controller off the list', waiting, () =>
        this.link.welcome?.isListed === false ? done(undefined) : notYet('it is listed'),
      ).catch((error: unknown) => log.warn(messageOf(error)));
      await pause(clock, SPREAD_MS, signal);
    }
    await this.dispatcher.close();
    await pause(clock, FLUSH_MS, signal);
  }
}
