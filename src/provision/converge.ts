// What `up` and `grow` share: look, plan, ask, lock, look again, and run the steps.
import { KubeUpError } from '../base/errors.js';
import { counted } from '../base/text.js';
import type { Settings } from '../config/index.js';
import { EXAMPLE } from '../install/index.js';
import { ifPresent } from '../kube/index.js';
import { Fleet } from '../resources/index.js';
import { Catalog } from './catalog.js';
import { findingsOf, reportAfterChange, reportOn } from './cluster-report.js';
import { factsOf } from './facts.js';
import { runSteps } from './graph/run.js';
import { type Facts, inOrder, isSkipped, type Step } from './graph/step.js';
import { tearDown } from './graph/teardown.js';
import type { ChangeOptions } from './options.js';
import { Consent, hourlyCost } from './plan.js';
import { preflight } from './preflight.js';
import { CasualtyError } from './removal.js';
import type { Change, ChangeReport } from './reports.js';
import { notice, type Session } from './session.js';
import { example } from './steps/deploy.js';
import { CLUSTER } from './steps/index.js';
import { refuseLostMaster } from './steps/master.js';
import { wantedRecord } from './steps/records.js';
import { withChanges } from './stopping.js';
import { holdingLock } from './store/lock.js';
import type { Resize } from './store/records.js';
import { refuseOversized } from './store/store.js';
import { type Survey, takeSurvey } from './survey/survey.js';

export interface Aim {
  readonly settings: Settings;
  /** The unfinished change of size to store with them. */
  readonly resize: Resize | undefined;
  readonly notices: readonly string[];
}

export interface Goal {
  readonly command: 'up' | 'grow';
  /** Pure. It is asked again under the lock, since the cluster may have changed. */
  aim(session: Session, survey: Survey): Aim;
}

interface Course extends Aim {
  readonly facts: Facts;
  readonly goals: readonly Step<unknown>[];
  readonly changes: readonly Change[];
  /** Nothing is amiss and no earlier command is unfinished, so not even the lock is taken. */
  readonly settled: boolean;
}

export function converge(options: ChangeOptions, goal: Goal): Promise<ChangeReport> {
  return withChanges(options, async (session, begin) => {
    const catalog = new Catalog(session);
    const chart = (at: Session): Promise<Course> => chartCourse(at, catalog, goal);
    const first = await chart(session);
    first.notices.forEach((text) => notice(session, text));
    const usdPerHour = first.changes.length > 0 ? await hourlyCost(session, first.settings) : null;
    const skipped = inOrder(first.goals).flatMap((next) => (isSkipped(next, session.boots) ? [next.title] : []));
    const outcome = { plan: { changes: first.changes, usdPerHour }, dryRun: options.dryRun ?? false, skipped };
    if (outcome.dryRun || first.settled) {
      return { ...(await reportOn(session, first.facts, { writes: !outcome.dryRun })), ...outcome };
    }

    const consent = new Consent(session.place, options.confirm);
    await consent.require(outcome.plan);
    await holdingLock(session, { command: goal.command, tags: first.settings.tags }, async (locked) => {
      const course = await chart(locked);
      await consent.require({ changes: course.changes, usdPerHour });
      begin();
      const casualties = await follow(locked, catalog, goal, course);
      if (casualties.length === 0) return;
      for (const { message, output } of casualties) notice(session, [message, output].filter(Boolean).join('\n'));
      notice(session, `Launching ${counted(casualties.length, 'replacement')}.`);
      const [again, ...more] = await follow(locked, catalog, goal, await chart(locked));
      if (again) throw summary(again, more.length);
    });
    if (skipped.length > 0)
      notice(
        session,
        `Nothing boots at ${session.place.endpoint}, so these steps were skipped: ${skipped.join(', ')}.`,
      );
    return { ...(await reportAfterChange(session)), ...outcome };
  });
}

async function chartCourse(session: Session, catalog: Catalog, goal: Goal): Promise<Course> {
  const survey = await takeSurvey(session, { patient: true });
  const { store } = survey;
  store.refuseDamage();
  const aim = goal.aim(session, survey);
  refuseLostMaster(survey);
  const settings = await preflight(session, catalog, survey, aim.settings);
  refuseOversized(wantedRecord({ store, settings }));
  const facts = await factsOf(session, survey, settings, { upgrades: goal.command === 'up' });
  const findings = findingsOf(facts).filter(({ tolerated }) => !tolerated);
  const wantsExample = settings.example && !(await hasExample(survey));
  const changes = findings.flatMap(({ change }) => change ?? []);
  if (wantsExample && session.boots) changes.push({ action: 'create', what: 'Fleet default/example' });
  const unfinished = store.secrets?.joinToken !== undefined || store.cluster?.resize?.command === 'grow';
  const settled = findings.length === 0 && changes.length === 0 && !unfinished;
  return { ...aim, settings, facts, goals: wantsExample ? [...CLUSTER, example] : CLUSTER, changes, settled };
}

const hasExample = async ({ cluster }: Survey): Promise<boolean> =>
  cluster !== undefined && (await ifPresent(cluster.client.get(Fleet, EXAMPLE))) !== undefined;

/** Runs the steps once. Returns the new machines that were lost, and throws any other failure. */
async function follow(session: Session, catalog: Catalog, goal: Goal, course: Course): Promise<KubeUpError[]> {
  const { facts, goals, resize } = course;
  const setbacks: KubeUpError[] = [];
  try {
    await runSteps(goals, { ...session, ...facts, catalog, resize, setbacks, waitsForAll: goal.command === 'up' });
  } catch (error) {
    if (error instanceof CasualtyError) return [error];
    throw error;
  }
  await facts.store.update('secrets', { joinToken: undefined });
  const [spare] = await tearDown(CLUSTER, session, facts.twins);
  if (spare) throw spare.error;
  const lasting = setbacks.find((setback) => !(setback instanceof CasualtyError));
  if (lasting) throw summary(lasting, setbacks.length - 1);
  if (setbacks.length === 0 && resize?.command === 'grow') await facts.store.update('cluster', { resize: undefined });
  return setbacks;
}

function summary({ message, remedy, output, cause }: KubeUpError, others: number): KubeUpError {
  const more = others > 0 ? ` There ${others === 1 ? 'was' : 'were'} ${counted(others, 'more such failure')}.` : '';
  return new KubeUpError(message + more, { remedy, output, cause });
}
