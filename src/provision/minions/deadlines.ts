// When a command stops waiting for a machine, and what it then tells the user.
import { consoleOutput, type Instance, isAlive } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import type { KubeApi } from '../../kube/index.js';
import * as machines from '../../machines/index.js';
import type { MachineAction, Outcome, Seen, Wanted } from '../../machines/index.js';
import { isNodeReady } from '../../resources/core/index.js';
import { notice, type Session } from '../session.js';
import { whyScalerGaveUp } from './given-up.js';

const CONSOLES_EVERY_MS = 10 * SECOND;
const CONSOLES_AT_ONCE = 3;

/** A machine could not be launched, or did not come to serve. */
export class MachinesFailedError extends KubeUpError {}

interface Look {
  readonly seen: Seen;
  readonly wanted: Wanted;
}

export class Deadlines {
  readonly givenUp = new Set<string>();
  readonly exhausted = new Set<string>();
  /** Those that EC2 would not terminate. */
  readonly kept = new Set<string>();
  private readonly failures: KubeUpError[] = [];
  /** Those that are on their way, and whether each has run yet. */
  private arriving = new Map<string, boolean>();
  /** Seen to drain or to serve. If the scaler ends one and deletes its Node, it looks new until EC2 lists its end. */
  private readonly arrived = new Set<string>();
  private readonly dueAt = new Map<string, number>();
  /** What was launched after a machine was lost. Absent until one was. */
  private replacements: Set<string> | undefined;
  private turn = 0;
  private consolesDueAt: number | undefined;
  private answeredAt: number | undefined;

  /** A new agent needs its image, however old its machine is. */
  constructor(private readonly awaitsNewAgents: boolean) {}

  get hasFailures(): boolean {
    return this.failures.length > 0;
  }

  note({ launched, shortfalls, unrouted, unremoved }: Outcome): void {
    for (const [{ id }, error] of unremoved) {
      this.kept.add(id);
      this.fail(undefined, error);
    }
    for (const { id } of launched) {
      this.arriving.set(id, false);
      this.replacements?.add(id);
    }
    for (const [group, failure] of shortfalls) this.fail(group, failure);
    for (const [instance, cause] of unrouted) {
      this.givenUp.add(instance.id);
      const message = `${instance.id} could get no route. ${cause.message}`;
      this.fail(machines.groupOf(instance), new KubeUpError(message, { cause, remedy: cause.remedy }));
    }
  }

  /** Comes before each plan, so that a minion is never replaced without being counted. */
  async noteDeaths(session: Session, look: Look, api?: KubeApi): Promise<void> {
    for (const { id } of look.seen.instances.filter((one) => hasArrived(look, one))) this.arrived.add(id);
    for (const instance of look.seen.instances.filter((one) => !isAlive(one) && this.arriving.has(one.id))) {
      const { id, stateReason } = instance;
      const before = this.arriving.get(id) ? 'it was Ready' : 'it ran';
      if (!this.givenUp.has(id) && !this.arrived.has(id)) {
        // The scaler or another command may have ended it for a failed boot.
        const log = this.arriving.get(id) ? await consoleOutput(session.aws, id) : '';
        const asksScaler = api && look.wanted.renewal && machines.isInScaledGroup(look.wanted, instance);
        const message =
          machines.describeBootFailure(id, log) ??
          (asksScaler ? await whyScalerGaveUp(session, api, id) : undefined) ??
          `${id} ended before ${before}: ${stateReason}.`;
        this.lose(session, look, instance, new KubeUpError(message, { output: machines.consoleTail(log) }));
      }
      this.arriving.delete(id);
    }
  }

  /** `hasApi` is false while the master has yet to answer, which has a deadline of its own. */
  async judge(session: Session, look: Look, awaited: readonly MachineAction[], hasApi: boolean): Promise<void> {
    const { cluster, now: seenAt } = look.seen;
    const now = session.clock.now();
    if (hasApi && (cluster || this.answeredAt === undefined)) this.answeredAt = now;
    const coming = awaited.filter(({ phase }) => phase !== 'draining');
    if (coming.length > 0 && now - (this.answeredAt ?? now) > machines.RETURN_MS) {
      throw new KubeUpError('Kubernetes has stopped answering.', { remedy: 'See why with `kube-up status`.' });
    }
    for (const [id, hasRun] of this.arriving) if (hasRun) this.arriving.delete(id);
    for (const { instance, phase } of coming) this.arriving.set(instance.id, phase !== 'launched');
    const keyOf = ({ instance, phase }: MachineAction): string => `${instance.id} ${phase === 'launched'}`;
    const keys = new Set(coming.map(keyOf));
    for (const key of cluster ? this.dueAt.keys() : []) if (!keys.has(key)) this.dueAt.delete(key);
    const inTurn = this.consolesInTurn(coming, now);
    for (const action of coming.filter(({ phase }) => phase === 'launched' || cluster)) {
      const { instance, phase } = action;
      const key = keyOf(action);
      const patienceMs =
        phase === 'launched' || this.awaitsNewAgents ? machines.BOOT_MS : machines.patienceWith(instance, seenAt);
      if (!this.dueAt.has(key)) this.dueAt.set(key, seenAt + patienceMs);
      const isOverdue = now >= (this.dueAt.get(key) ?? now);
      const isOver = isOverdue || hasFailedTrial(action);
      if (isOver || inTurn.includes(action)) await this.examine(session, look, action, isOver);
    }
  }

  throwFailures(): void {
    const [first, ...others] = this.failures;
    if (!first) return;
    const more = ` There ${others.length === 1 ? 'was' : 'were'} ${counted(others.length, 'more such failure')}.`;
    throw new MachinesFailedError(first.message + (others.length > 0 ? more : ''), first);
  }

  /** A few of those that have not joined, each in its turn: a console tells of a failed boot early. */
  private consolesInTurn(coming: readonly MachineAction[], now: number): MachineAction[] {
    if (now < (this.consolesDueAt ??= now + CONSOLES_EVERY_MS)) return [];
    this.consolesDueAt = undefined;
    const outside = coming.filter((action) => action.do === 'approve');
    const first = (this.turn++ * CONSOLES_AT_ONCE) % outside.length;
    return [...outside, ...outside].slice(first, first + CONSOLES_AT_ONCE);
  }

  private async examine(session: Session, look: Look, action: MachineAction, isOverdue: boolean): Promise<void> {
    const { instance } = action;
    const { id } = instance;
    const log = await consoleOutput(session.aws, id);
    const bootFailure = action.do === 'approve' ? machines.describeBootFailure(id, log) : undefined;
    if (bootFailure === undefined && !isOverdue) return;
    this.givenUp.add(id);
    const when = hasFailedTrial(action) ? '' : 'At its deadline, ';
    const late =
      action.do === 'approve' ? `${id} did not join in time.` : `${when}${id} ${stateOf(action).replace(/\.$/, '')}.`;
    const error = new KubeUpError(bootFailure ?? late, { output: machines.consoleTail(log) });
    // No new machine would mend these.
    if (machines.isMaster(instance) || stateOf(action) === machines.NO_AGENT) this.fail(undefined, error);
    else this.lose(session, look, instance, error);
  }

  /** A minion is replaced once. A renewal stops instead, as the old minions still serve. */
  private lose(session: Session, { wanted }: Look, minion: Instance, error: KubeUpError): void {
    if (wanted.renewal || this.replacements?.has(minion.id)) return this.fail(machines.groupOf(minion), error);
    this.replacements ??= new Set();
    notice(session, [error.message, error.output].filter(Boolean).join('\n'));
  }

  private fail(group: string | undefined, error: KubeUpError): void {
    if (group !== undefined) this.exhausted.add(group);
    this.failures.push(error);
  }
}

function hasArrived({ seen, wanted }: Look, minion: Instance): boolean {
  const node = machines.nodeOf(seen, minion);
  if (!node || machines.isOnTrial(seen, wanted.renewal, minion) || !isAlive(minion)) return false;
  return machines.hasHadAgent(node) && (isNodeReady(node) || machines.drainReasonOf(node) !== undefined);
}

const hasFailedTrial = (action: MachineAction): boolean => stateOf(action).startsWith(machines.FAILED_TRIAL);

export function stateOf(action: MachineAction): string {
  if (action.do === 'start trial') return 'has not hosted a game yet';
  if (action.do === 'wait') return action.state;
  return action.do === 'approve' ? 'has not joined' : 'is being set up';
}
