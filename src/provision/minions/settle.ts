// Calls the planner and the executor until the machines are as a command wants them.
import { type Instance, isAlive } from '../../aws/index.js';
import { HOUR, SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { howToSet } from '../../config/index.js';
import * as machines from '../../machines/index.js';
import { masterEnded } from '../masters/instance.js';
import type { Relock } from '../relock.js';
import { launchSiteOf } from '../records.js';
import type { Store } from '../../records/store.js';
import type { Session } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import type { Survey } from '../survey/survey.js';
import { Deadlines } from './deadlines.js';
import { Looks, unlessAway } from './looks.js';
import { Lines } from './progress.js';
import { withoutRoutine } from './routine.js';

/** All that tells one command from another. The groups and their sizes come from the records. */
export interface MachineGoal {
  /** Asked before each plan. */
  readonly wants: (seen: machines.Seen, store: Store) => Partial<machines.Wanted>;
  /** The machines that the command does not wait for. */
  readonly bystanders?: ReadonlySet<string>;
  readonly awaitsNewAgents?: boolean;
  /** A draining minion that the command waits for, though it did not name it as leaving. */
  readonly awaitsDrain?: (minion: Instance, round: Round) => boolean;
  /** What else it waits for, as a phrase. */
  readonly alsoAwaits?: (round: Round) => string | undefined;
}

type Place = Pick<machines.Site, 'routeTableId' | 'launching'>;

interface Pace {
  readonly everyMs?: number;
  readonly withinMs?: number;
  /** Told after each round in which there was nothing to do but wait. */
  readonly onOnlyWaiting?: (reasons: string, awaited: readonly machines.Action[]) => void;
}

export interface Round {
  readonly seen: machines.Seen;
  readonly wanted: machines.Wanted;
  readonly actions: readonly machines.Action[];
  readonly outcome?: machines.Outcome;
}

/** There is nothing more to do, and yet a group is short. */
function refuseShortfall({ seen, wanted }: Round): void {
  const short = wanted.leaving ? undefined : machines.headcounts(seen, wanted).find(({ overLimit }) => overLimit > 0);
  if (!short) return;
  const { group, staying } = short;
  throw new KubeUpError(
    `The group ${group.name} has ${staying.length} of its ${counted(group.size, 'minion')}, and its max allows no more while others drain.`,
    {
      remedy: `The scaler launches them once those have gone. To have them now, ${howToSet(group, 'max', 'N')}.`,
    },
  );
}

export class MachineLoop {
  readonly looks: Looks;
  private readonly deadlines: Deadlines;
  private readonly lines: Lines;
  private readonly over = new AbortController();

  constructor(
    { progress }: Session,
    survey: Survey,
    private readonly place: Place,
    private readonly goal: MachineGoal,
  ) {
    this.looks = new Looks(survey.machines, survey.store, place.routeTableId);
    this.looks.api = survey.cluster?.client;
    this.deadlines = new Deadlines(goal.awaitsNewAgents ?? false);
    this.lines = new Lines(progress);
  }

  /** One look and its actions, for a caller that holds the lock. */
  async act(locked: Session, store: Store): Promise<Round> {
    return this.carryOut(locked, await this.plan(locked, store)).catch((error: unknown) => {
      this.lines.fail();
      throw error;
    });
  }

  /** Takes the lock only for a round that needs it. Each machine has its own deadline, well within `withinMs`. */
  async settle(session: Session, relock: Relock, { onOnlyWaiting, ...pace }: Pace = {}): Promise<void> {
    const { clock, signal } = session;
    try {
      await waitFor('the machines', { clock, signal, everyMs: SECOND / 4, withinMs: HOUR, ...pace }, async () => {
        const first = await this.plan(session);
        const round = first.actions.some(machines.needsLock)
          ? await relock(session, (locked, store) => this.act(locked, store))
          : await this.carryOut(session, first);
        const awaited = this.awaited(round);
        const more = this.deadlines.hasFailures ? undefined : this.goal.alsoAwaits?.(round);
        if (awaited.length === 0 && !more) return done(refuseShortfall(round));
        const ofMachines = awaited.filter((action) => 'instance' in action);
        await this.deadlines.judge(session, round, ofMachines, this.looks.api !== undefined);
        const waits = this.lines.describeWaits(awaited) || (more ?? '');
        if (awaited.every((action) => action.do === 'wait')) onOnlyWaiting?.(waits, awaited);
        return notYet(waits);
      });
    } finally {
      this.lines.fail();
      this.over.abort();
    }
    this.deadlines.throwFailures();
  }

  private async plan(session: Session, underLock?: Store): Promise<Round> {
    const { looks, deadlines } = this;
    const glance = await looks.take(session, this.over.signal, underLock);
    const { givenUp, exhausted } = deadlines;
    const settings = storedSettingsOf(session, looks.store);
    const { renewal, ...wishes } = this.goal.wants(glance, looks.store);
    const wanted = {
      settings,
      givenUp,
      exhausted,
      ...wishes,
      renewal: renewal && { ...renewal, halted: deadlines.hasFailures },
    };
    const masters = glance.instances.filter(machines.isMaster);
    // Without a master, minions would only cost money.
    if (!wanted.leaving && !masters.some(isAlive))
      throw masterEnded(masters.at(-1), looks.store.cluster?.master !== undefined);
    await deadlines.noteDeaths(session, { seen: glance, wanted }, looks.api);
    const seen = (await unlessAway(machines.withContents(looks.api, glance, wanted))) ?? glance;
    const isRefused = (action: machines.Action): boolean =>
      action.do === 'remove' && deadlines.kept.has(action.instance.id);
    return { seen, wanted, actions: machines.planMachines(seen, wanted).filter((action) => !isRefused(action)) };
  }

  private async carryOut({ aws }: Session, round: Round): Promise<Round> {
    const { looks } = this;
    const isBeforeApi = (action: machines.Action): boolean =>
      'phase' in action && action.phase === 'wired' && !looks.api;
    this.lines.show(this.awaited(round).filter((action) => !isBeforeApi(action)));
    const api = round.seen.cluster && looks.api;
    const site = { ...launchSiteOf(looks.store, round.wanted.settings), ...this.place, aws, api };
    const outcome = await machines.execute(site, round.actions);
    if (round.actions.some(machines.needsLock)) looks.expect(outcome.launched);
    this.deadlines.note(outcome);
    this.lines.refusals = outcome.refusals;
    return { ...round, outcome };
  }

  /** The actions that keep the command from ending. */
  private awaited(round: Round): machines.Action[] {
    const { seen, wanted, actions } = round;
    return withoutRoutine(seen, wanted, actions).filter((action) => {
      if (!('instance' in action)) return true;
      const { id } = action.instance;
      if (action.phase === 'draining') {
        const isAwaited = !this.deadlines.hasFailures && this.goal.awaitsDrain?.(action.instance, round);
        return action.do !== 'wait' || wanted.leaving?.has(id) || isAwaited;
      }
      // Whether it can be removed is known only once Kubernetes answers.
      if (wanted.givenUp?.has(id)) return seen.boots && !seen.cluster && !machines.isMaster(action.instance);
      return !(this.goal.bystanders?.has(id) && (action.do === 'wait' || action.do === 'approve'));
    });
  }
}
