import { MINUTE } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { isMatch } from '../../resources/index.js';
import { reportAfterChange, reportOn } from '../cluster-report.js';
import { startDraining, takeBack } from '../cluster/drain.js';
import { chooseDepartures, type Departures } from '../departures.js';
import { Drain, DRAIN_STEP } from '../draining.js';
import { settingsOf } from '../facts.js';
import type { ShrinkOptions } from '../options.js';
import { Consent, hourlyCost } from '../plan.js';
import { deadRoutes } from '../pod-routes.js';
import { waitForEnd } from '../removal.js';
import type { Change, ChangeReport } from '../reports.js';
import { notice, type Session } from '../session.js';
import { checkAmounts, isLeaving } from '../sizes.js';
import { changesOfSettings } from '../settings-changes.js';
import { wantedRecord } from '../steps/records.js';
import { withChanges } from '../stopping.js';
import { holdingLock } from '../store/lock.js';
import { Store } from '../store/store.js';
import { masterIn } from '../survey/inventory.js';
import { whyNoView } from '../survey/matches.js';
import { existingRecord, refuseUnknownEndpoint, type Survey, takeSurvey } from '../survey/survey.js';

// A `grow` may hold the cluster for as long as a boot takes, twice.
const LOCK_AGAIN_WITHIN_MS = 25 * MINUTE;

interface Course extends Departures {
  readonly survey: Survey;
  readonly changes: readonly Change[];
  readonly warnings: readonly string[];
}

/** Drains minions, and removes each as soon as it is empty. The lock is not held while it waits for matches. */
export async function shrink(options: ShrinkOptions): Promise<ChangeReport> {
  checkAmounts(options);
  return withChanges(options, async (session, begin) => {
    const first = await chart(session, options);
    if (first.resumes) notice(session, 'Finishing the earlier shrink, and starting no other.');
    const usdPerHour = first.changes.length > 0 ? await hourlyCost(session, first.settings) : null;
    const skipped = session.boots ? [] : [DRAIN_STEP];
    const outcome = { plan: { changes: first.changes, usdPerHour }, dryRun: options.dryRun ?? false, skipped };
    if (outcome.dryRun || (first.changes.length === 0 && first.survey.store.cluster?.resize?.command !== 'shrink')) {
      return { ...(await reportOn(session, first.survey, { writes: !outcome.dryRun })), ...outcome };
    }

    const consent = new Consent(session.place, options.confirm);
    await consent.require(outcome.plan, first.warnings);
    const drain = new Drain(session, options);
    const lock = { command: 'shrink', tags: first.settings.tags };
    const again = { ...lock, withinMs: LOCK_AGAIN_WITHIN_MS };
    let left = await holdingLock(session, lock, async (locked) => {
      const course = await chart(locked, options);
      await consent.require({ changes: course.changes, usdPerHour }, course.warnings);
      begin();
      await start(locked, course);
      return drain.removeEmpty(locked, course.survey, course.leaving);
    });
    if (!session.boots) session.progress({ kind: 'skipped', step: DRAIN_STEP, text: 'nothing boots here' });
    while (left.length > 0) {
      const waiting = left;
      await drain.waitForOne(waiting);
      left = await holdingLock(session, again, async (locked) =>
        drain.removeEmpty(locked, await takeSurvey(locked), waiting),
      );
    }
    await reported(session.progress, 'Instances terminated', () => waitForEnd(session.aws, [...drain.ending]));
    const report = await reportAfterChange(session);
    // This comes last: until then the same command must finish this shrink, and not start another.
    await holdingLock(session, again, async ({ aws, place }) => {
      const store = await Store.read(aws, place.name);
      if (store.cluster?.resize?.command === 'shrink') await store.update('cluster', { resize: undefined });
    });
    return { ...report, ...outcome };
  });
}

async function chart(session: Session, options: ShrinkOptions): Promise<Course> {
  const survey = await takeSurvey(session, { patient: true, insistent: !endsMatchesNow(options) });
  const { inventory, cluster, staleNodes } = survey;
  const record = existingRecord(session, survey.store);
  const warnings = checkView(session, survey, options);
  const stored = settingsOf(session, {}, record.settings);
  const departures = chooseDepartures(survey, { settings: stored, resize: record.resize }, options);
  const matchesOn = (id: string): number =>
    cluster?.servers.filter((server) => isMatch(server) && server.status.nodeName === id).length ?? 0;
  const change = (action: Change['action']) => (what: string) => ({ action, what });
  const changes = [
    ...changesOfSettings(stored, departures.settings).map(change('change')),
    ...departures.spared.map(({ id }) => change('change')(`Take back ${id}, which is draining`)),
    ...[
      ...departures.leaving.map(({ id }) => `Minion ${id}${matchesOn(id) > 0 ? ', once its matches have ended' : ''}`),
      ...deadRoutes(inventory.routeTables[0]?.routes ?? [], inventory.instances, stored).map(
        (to) => `Dead route ${to}`,
      ),
      ...staleNodes.map((name) => `Stale Node ${name}`),
    ].map(change('delete')),
  ];
  return { ...departures, survey, changes, warnings };
}

const endsMatchesNow = ({ force, deadlineMs }: ShrinkOptions): boolean => force === true && deadlineMs === 0;

/** With no view, minions go undrained. --force alone means "at the deadline", so it does only if no view can come. */
function checkView(session: Session, survey: Survey, options: ShrinkOptions): string[] {
  refuseUnknownEndpoint(session, survey);
  if (!session.boots || survey.cluster) return [];
  const masterRuns = masterIn(survey.inventory)?.state === 'running';
  if (endsMatchesNow(options) || (options.force && !masterRuns)) {
    return ['The cluster does not answer, so any match on these minions will end.'];
  }
  const { reason, remedy } = whyNoView(survey);
  throw new KubeUpError(`Cannot see which minions have matches. ${reason}`, {
    remedy: `${remedy} To remove them with any match that they have, add --force --deadline 0s.`,
  });
}

/** The size goes first, so that no `up` replaces what is about to leave. */
async function start({ clock }: Session, { survey, settings, resize, leaving, spared }: Course): Promise<void> {
  const { store, cluster } = survey;
  await store.update('cluster', { ...wantedRecord({ store, settings }), resize });
  if (!cluster) return;
  for (const { id } of spared) await takeBack(cluster.client, id);
  for (const minion of leaving) if (!isLeaving(survey, minion)) await startDraining(cluster.client, minion.id, clock);
}
