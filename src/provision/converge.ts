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
import type { Change, ChangeReport, ClusterReport, Plan } from './reports.js';
import { notice, type Session } from './session.js';
import { example } from './steps/deploy.js';
import { CLUSTER } from './steps/index.js';
import { refuseLostMaster } from './steps/master.js';
import { wantedRecord } from './steps/records.js';
import { withChanges } from './stopping.js';
import { holdingLock } from './store/lock.js';
import type { Resize } from './store/records.js';
import { refuseOversized } from './store/store.js';
import { resourcesIn } from './survey/inventory.js';
import { hasWholeNetwork } from './survey/lag.js';
import { refuseUnknownEndpoint, type Survey, takeSurvey } from './survey/survey.js';

const UNKNOWN_ENDPOINT = "This endpoint is neither AWS's own nor a known emulator, so no machine will be made a node.";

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
    const report =
      outcome.dryRun || first.settled
        ? await reportOn(session, first.facts, { writes: !outcome.dryRun })
        : await carryOut(outcome.plan, first.settings);
    return { ...report, ...outcome };

    async function carryOut(plan: Plan, { tags }: Settings): Promise<ClusterReport> {
      const consent = new Consent(session.place, options.confirm);
      await consent.require(plan, session.boots || session.place.target === 'emulator' ? [] : [UNKNOWN_ENDPOINT]);
      return holdingLock(session, { command: goal.command, tags }, async (locked) => {
        const course = await chart(locked);
        await consent.require({ ...plan, changes: course.changes });
        begin();
        return followTwice(locked, catalog, goal, course);
      });
    }
  });
}

async function chartCourse(session: Session, catalog: Catalog, goal: Goal): Promise<Course> {
  const survey = await takeSurvey(session, { patient: true });
  const { store } = survey;
  store.refuseDamage();
  refuseUnknownEndpoint(session, survey);
  const aim = goal.aim(session, survey);
  refuseLostMaster({ ...survey, boots: session.boots });
  const settings = await preflight(session, catalog, survey, aim.settings);
  refuseOversized(wantedRecord({ store, settings }));
  const facts = await factsOf(session, survey, settings, { upgrades: goal.command === 'up' });
  const goals = settings.example && !(await hasExample(survey)) ? [...CLUSTER, example] : CLUSTER;
  const findings = findingsOf(facts, goals).filter(({ tolerated }) => !tolerated);
  const changes = findings.flatMap(({ change }) => change ?? []);
  const unfinished = store.secrets?.joinToken !== undefined || store.cluster?.resize?.command === 'grow';
  return { ...aim, settings, facts, goals, changes, settled: findings.length === 0 && !unfinished };
}

const hasExample = async ({ cluster }: Survey): Promise<boolean> =>
  cluster !== undefined && (await ifPresent(cluster.client.get(Fleet, EXAMPLE))) !== undefined;

/** A second round replaces the machines that the first one lost. */
async function followTwice(session: Session, catalog: Catalog, goal: Goal, first: Course): Promise<ClusterReport> {
  let course = first;
  const casualties = await follow(session, catalog, goal, course);
  if (casualties.length > 0) {
    for (const { message, output } of casualties) notice(session, [message, output].filter(Boolean).join('\n'));
    notice(session, `Launching ${counted(casualties.length, 'replacement')}.`);
    course = await chartCourse(session, catalog, goal);
    const [again, ...more] = await follow(session, catalog, goal, course);
    if (again) throw summary(again, more.length);
  }
  const mayHaveTwins = !hasWholeNetwork(first.facts.inventory) || resourcesIn(first.facts.twins).length > 0;
  const report = await reportAfterChange(session, mayHaveTwins ? await removeTwins(session) : undefined);
  // This comes last: until then the same command must finish this grow, and not start another.
  if (course.resize?.command === 'grow') await course.facts.store.update('cluster', { resize: undefined });
  return report;
}

/** By now all is in use, and a patient survey shows which of two is the spare. Returns it, if it showed none. */
async function removeTwins(session: Session): Promise<Survey | undefined> {
  const survey = await takeSurvey(session, { patient: true });
  if (resourcesIn(survey.twins).length === 0) return survey;
  const [failure] = await tearDown(CLUSTER, session, survey.twins);
  if (failure) throw failure.error;
  return undefined;
}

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
  const lasting = setbacks.find((setback) => !(setback instanceof CasualtyError));
  if (lasting) throw summary(lasting, setbacks.length - 1);
  return setbacks;
}

function summary({ message, remedy, output, cause }: KubeUpError, others: number): KubeUpError {
  const more = others > 0 ? ` There ${others === 1 ? 'was' : 'were'} ${counted(others, 'more such failure')}.` : '';
  return new KubeUpError(message + more, { remedy, output, cause });
}
