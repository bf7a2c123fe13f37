// What `up`, `grow`, `replace` and `restore` share: look, plan, ask, lock, look again, and run the steps.
import type { Settings } from '../../config/index.js';
import { EXAMPLE } from '../../install/index.js';
import { ifPresent } from '../../kube/index.js';
import { type BootVersions, Catalog, planMachines } from '../../machines/index.js';
import type { Change, ChangeReport, ClusterReport } from '../../reports/types.js';
import { Fleet } from '../../resources/index.js';
import { findingsOf, reportAfterChange, reportOn } from '../cluster-report.js';
import { CLUSTER, UNDER_LOCK } from '../graph/cluster.js';
import { runSteps } from '../graph/run.js';
import { type Facts, inOrder, isSkipped, type Step, type StepContext } from '../graph/step.js';
import { tearDown } from '../graph/teardown.js';
import { example } from '../masters/deploy.js';
import { MasterEndedError } from '../masters/instance.js';
import { refuseLostMaster } from '../masters/lost.js';
import { silentMasters } from '../masters/members.js';
import { checkMayAttach, nextToRetire, retire } from '../masters/retire.js';
import { hourlyCost } from '../plan/cost.js';
import { finishRestore, refuseDuringRestore } from '../restore/unfinished.js';
import type { OpenedBackup } from '../backups/open.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import { describeHeldLabels } from '../minions/findings.js';
import { checkMayChangeRole } from '../masters/role-preflight.js';
import { RangeTakenError } from '../network/subnets.js';
import type { ChangeOptions } from '../options.js';
import { Consent } from '../plan/consent.js';
import { refuseBeyondOlderCloud } from '../plan/older-local-cloud.js';
import { preflight } from '../plan/preflight.js';
import { announceGrow, holdingLock, type LockRequest } from '../../records/lock.js';
import { finishResize, type Relock, relockFor } from '../relock.js';
import type { Resize } from '../../records/schemas.js';
import { wantedRecord } from '../records.js';
import { refuseOversized } from '../../records/store.js';
import { notice, type Session } from '../session.js';
import { factsOf } from '../survey/facts.js';
import { resourcesIn } from '../survey/inventory.js';
import { hasWholeNetwork } from '../survey/lag.js';
import { refuseUnknownEndpoint, type Survey, takeSurvey } from '../survey/survey.js';
import { withChanges } from './failure-message.js';

const UNKNOWN_ENDPOINT = "This endpoint is neither AWS's own nor a known emulator, so no machine will be made a node.";

// Each means that another cluster got its range, so this many can start in one VPC at once.
const MOST_LOST_RANGES = 10;

const UNFINISHED = ['master-missing', 'master-outdated'];

/** What a command wants of the cluster that it found. */
export interface Aim {
  readonly settings: Settings;
  /** The unfinished change of size to store with them. */
  readonly resize: Resize | undefined;
  readonly notices: readonly string[];
  /** Only for a new cluster. */
  readonly firstVersions?: BootVersions;
  /** What the plan says of them. */
  readonly cautions?: readonly string[];
  /** The machines that it will not wait for. */
  readonly bystanders?: ReadonlySet<string>;
  /** The masters that it replaces. */
  readonly retiring?: readonly string[];
  /** What `replace` stores, and what it will do once the steps have run. */
  readonly sequel?: {
    readonly stores: StepContext['stores'];
    readonly changes: readonly Change[];
  };
  /** What a restore gives the new master. */
  readonly backup?: OpenedBackup;
  /** Work that must come before the steps. They are planned on the cluster as it will be afterwards. */
  readonly prelude?: {
    readonly changes: readonly Change[];
    readonly warnings: readonly string[];
    readonly after: Survey;
    run(locked: Session): Promise<void>;
  };
}

export interface Goal {
  readonly command: 'up' | 'grow' | 'replace' | 'restore';
  /** The VPC that a new cluster is to be built in. */
  readonly vpc?: string;
  /** It changes nothing, and is asked again under the lock, since the cluster may have changed. */
  aim(session: Session, survey: Survey): Aim | Promise<Aim>;
}

interface Planned extends Aim {
  readonly facts: Facts;
  readonly goals: readonly Step<unknown>[];
  readonly changes: readonly Change[];
  /** Nothing is amiss and no earlier command is unfinished, so not even the lock is taken. */
  readonly settled: boolean;
}

export const converge = (options: ChangeOptions, goal: Goal): Promise<ChangeReport> =>
  withChanges(options, (session, begin) =>
    convergeIn({ session, begin, catalog: new Catalog(session) }, options, goal),
  );

/** What a command that converges more than once shares between those times. */
export interface Run {
  readonly session: Session;
  readonly catalog: Catalog;
  /** Called before the first change. */
  readonly begin: () => void;
}

export async function convergeIn(
  { session, catalog, begin }: Run,
  options: Pick<ChangeOptions, 'dryRun' | 'confirm'>,
  goal: Goal,
): Promise<ChangeReport> {
  const first = await planChanges(session, catalog, goal);
  first.notices.forEach((text) => notice(session, text));
  const cost = first.changes.length > 0 ? await hourlyCost(session, first.settings) : { usdPerHour: null };
  const skipped = inOrder(first.goals).flatMap((next) => (isSkipped(next, session.boots) ? [next.title] : []));
  const plan = { changes: first.changes, ...cost, ...(first.cautions?.length ? { cautions: first.cautions } : {}) };
  const outcome = { plan, dryRun: options.dryRun ?? false, skipped };
  if (outcome.dryRun || first.settled) {
    return { ...(await reportOn(session, first.facts, { writes: !outcome.dryRun })), ...outcome };
  }

  const consent = new Consent(session.place, options.confirm);
  const isKnown = session.boots || session.place.target === 'emulator';
  await consent.require(outcome.plan, [...(isKnown ? [] : [UNKNOWN_ENDPOINT]), ...(first.prelude?.warnings ?? [])]);
  await checkMayChangeRole(session, first.facts);
  const request = { command: goal.command, tags: first.settings.tags };
  let hasEndedMaster = false;
  const report = await applyPlan(session, catalog, request, async (locked) => {
    const planned = await planChanges(locked, catalog, goal);
    // What follows from ending a master was agreed to with that.
    if (!hasEndedMaster) await consent.require({ changes: planned.changes, ...cost, cautions: planned.cautions });
    begin();
    if (!(await makeWay(locked, planned))) return planned;
    hasEndedMaster = true;
    return planChanges(locked, catalog, goal);
  });
  const missing = goal.command === 'grow' ? undefined : report.problems.find(({ code }) => UNFINISHED.includes(code));
  if (missing) throw new KubeUpError(missing.message, { remedy: 'See why with `kube-up status`.' });
  return { ...report, ...outcome };
}

/** Ends the masters that must go before the steps run. Returns whether there were any. */
async function makeWay(locked: Session, { prelude, facts }: Planned): Promise<boolean> {
  const master = prelude ? undefined : nextToRetire(facts);
  if (master) await retire(locked, facts, master);
  await prelude?.run(locked);
  return (prelude ?? master) !== undefined;
}

async function planChanges(session: Session, catalog: Catalog, goal: Goal): Promise<Planned> {
  const found = await takeSurvey(session, { awaits: 'network', vpc: goal.vpc });
  const { store } = found;
  store.refuseDamage();
  refuseUnknownEndpoint(session, found);
  if (goal.command !== 'restore') refuseDuringRestore(store.cluster);
  const aim = await goal.aim(session, found);
  if (session.isOlderCloud) refuseBeyondOlderCloud({ ...aim, command: goal.command, isNew: !store.cluster });
  if (!aim.prelude) refuseLostMaster({ ...found, boots: session.boots });
  const survey = aim.prelude?.after ?? found;
  const images = aim.sequel?.stores?.images ?? store.cluster?.images;
  const settings = await preflight(session, catalog, survey, { settings: aim.settings, images });
  const upgrades = goal.command !== 'grow';
  const facts = {
    ...(await factsOf(session, survey, settings, { upgrades })),
    retiring: aim.retiring ?? [],
    firstVersions: aim.firstVersions,
  };
  refuseOversized(wantedRecord(facts));
  await catalog.once('attaching', () => checkMayAttach(session, facts));
  const goals = settings.example && !(await hasExample(survey)) ? [...CLUSTER, example] : CLUSTER;
  const findings = findingsOf(facts, goals).filter(({ tolerated }) => !tolerated);
  const hasToken = planMachines(facts.machines, facts.wanted).some((action) => action.do === 'withdraw token');
  const settled = findings.length === 0 && !hasToken && !aim.sequel && store.cluster?.resize?.command !== 'grow';
  const held = describeHeldLabels(facts);
  const changes = [
    ...(aim.prelude?.changes ?? []),
    ...findings.flatMap(({ change }) => change ?? []),
    ...(aim.sequel?.changes ?? []),
    ...(settled ? [] : held).map((what) => ({ action: 'change', what }) as const),
  ];
  const notices = [...aim.notices, ...(settled ? held : []).map((text) => `${text}.`)];
  return { ...aim, settings, facts, goals, changes, notices, settled };
}

const hasExample = async ({ cluster }: Survey): Promise<boolean> =>
  cluster !== undefined && (await ifPresent(cluster.client.get(Fleet, EXAMPLE))) !== undefined;

/** The lock covers the plan, the network and the launches. It is given up before the first wait for a boot. */
async function applyPlan(
  session: Session,
  catalog: Catalog,
  request: LockRequest,
  plan: (locked: Session) => Promise<Planned>,
): Promise<ClusterReport> {
  let relock: Relock | undefined;
  let [mastersLeft, lostRanges, hasLostMaster] = [Infinity, 0, false];
  for (;;) {
    const retry = relock;
    let endGrow: (() => Promise<void>) | undefined;
    const hold = <T>(work: (locked: Session) => Promise<T>): Promise<T> =>
      retry ? retry(session, work) : holdingLock(session, request, work);
    try {
      const { context, goals, outputs } = await hold(async (locked) => {
        const { facts, resize, goals, backup, sequel, bystanders: others = [] } = await plan(locked);
        const bystanders = new Set([...others, ...silentMasters(facts).map(({ id }) => id)]);
        relock ??= relockFor(request, facts.store);
        const context = { ...facts, catalog, resize, backup, stores: sequel?.stores, bystanders, relock };
        if (request.command === 'grow' && resize?.count) endGrow = await announceGrow(locked, request);
        return { context, goals, outputs: await runSteps(UNDER_LOCK, { ...locked, ...context }) };
      });
      await runSteps(goals, { ...session, ...context }, outputs);
      // Masters are replaced one in each pass, for as long as that gets anywhere.
      const { length: left } = context.retiring;
      if (left === 0 || left >= mastersLeft) return await finish(session, context, retry !== undefined);
      [mastersLeft, hasLostMaster] = [left, false];
    } catch (error) {
      if (!relock) throw error;
      if (error instanceof RangeTakenError && lostRanges < MOST_LOST_RANGES) lostRanges++;
      else if (error instanceof MasterEndedError && !hasLostMaster) hasLostMaster = true;
      else throw error;
      notice(session, messageOf(error));
    } finally {
      await endGrow?.();
    }
  }
}

/** Clears up after the last pass, and reports. */
async function finish(
  session: Session,
  { inventory, twins, resize, store, relock }: Facts & Pick<StepContext, 'resize' | 'relock'>,
  hadEarlierPass: boolean,
): Promise<ClusterReport> {
  if (store.cluster?.restore) {
    // Where nothing boots, there is no backup to load.
    await relock(session, (_, fresh) =>
      session.boots ? finishRestore(fresh) : fresh.update('cluster', { restore: undefined }),
    );
  }
  const mayHaveTwins = hadEarlierPass || !hasWholeNetwork(inventory, store.cluster) || resourcesIn(twins).length > 0;
  const report = await reportAfterChange(session, mayHaveTwins ? await removeTwins(session, relock) : undefined);
  if (resize?.command === 'grow') await finishResize(session, relock, resize);
  return report;
}

/** By now all is in use, and a patient survey shows which of two is the spare. Returns it, if it showed none. */
async function removeTwins(session: Session, relock: Relock): Promise<Survey | undefined> {
  const survey = await takeSurvey(session, { awaits: 'network' });
  if (resourcesIn(survey.twins).length === 0) return survey;
  const [failure] = await relock(session, async (locked) => tearDown(locked, (await takeSurvey(locked)).twins));
  if (failure) throw failure.error;
  return undefined;
}
