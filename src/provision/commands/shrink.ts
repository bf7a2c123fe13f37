import { MINUTE, SECOND } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { DeadlineError, KubeUpError } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { hasScaler, type Settings } from '../../config/index.js';
import { readScaler } from '../../install/index.js';
import { ifPresent } from '../../kube/index.js';
import {
  comparingWith,
  DEFAULT_DEADLINE_MS,
  drainReasonOf,
  fencedOf,
  idsOf,
  minionsOf,
  nodeOf,
  type Seen,
  waitForEnd,
  type Wanted,
  whyFinished,
} from '../../machines/index.js';
import type { Change, ChangeReport } from '../../reports/types.js';
import { nodeAffinityOf, selectsNode } from '../../resources/core/index.js';
import { Fleet, isMatch } from '../../resources/index.js';
import { reportAfterChange, reportOn } from '../cluster-report.js';
import { chooseDepartures, type Departures } from '../minions/departures.js';
import { reviewMachines } from '../minions/findings.js';
import { DRAIN_LINE } from '../minions/progress.js';
import { MachineLoop } from '../minions/settle.js';
import { checkAmounts } from '../minions/sizes.js';
import type { ShrinkOptions } from '../options.js';
import { Consent } from '../plan/consent.js';
import { hourlyCost } from '../plan/cost.js';
import { changesOfSettings } from '../plan/settings-changes.js';
import { holdingLock } from '../../records/lock.js';
import { finishResize, relockFor } from '../relock.js';
import { launchSiteOf, wantedRecord } from '../records.js';
import { notice, type Session } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import { masterIn } from '../survey/inventory.js';
import { whyNoView } from '../survey/matches.js';
import { existingRecord, refuseUnknownEndpoint, type Survey, takeSurvey } from '../survey/survey.js';
import { withChanges } from './failure-message.js';

// A look at one minion is two requests, so many minions are looked at less often.
const LOOKS_PER_SECOND = 10;

interface Planned extends Departures {
  readonly survey: Survey;
  readonly changes: readonly Change[];
  readonly warnings: readonly string[];
}

/** Drains minions, and removes each as soon as it is empty. The lock is not held while it waits for matches. */
export async function shrink(options: ShrinkOptions): Promise<ChangeReport> {
  checkAmounts(options);
  return withChanges(options, async (session, begin) => {
    const first = await planChanges(session, options);
    if (first.resumes) notice(session, 'Finishing the earlier shrink, and starting no other.');
    const cost = first.changes.length > 0 ? await hourlyCost(session, first.settings) : { usdPerHour: null };
    const skipped = session.boots ? [] : [DRAIN_LINE];
    const outcome = { plan: { changes: first.changes, ...cost }, dryRun: options.dryRun ?? false, skipped };
    if (outcome.dryRun || (first.changes.length === 0 && first.survey.store.cluster?.resize?.command !== 'shrink')) {
      return { ...(await reportOn(session, first.survey, { writes: !outcome.dryRun })), ...outcome };
    }

    const consent = new Consent(session.place, options.confirm);
    await consent.require(outcome.plan, first.warnings);
    const request = { command: 'shrink', tags: first.settings.tags };
    const relock = relockFor(request, first.survey.store);
    const leaving = new Set<string>();
    let [force, isCordoned] = [false, false];
    const wants = (seen: Seen): Partial<Wanted> => {
      for (const minion of isCordoned ? minionsOf(seen) : []) {
        const [{ id }, node] = [minion, nodeOf(seen, minion)];
        if (node && !drainReasonOf(node) && leaving.delete(id)) notice(session, `${id} was taken back, so it stays.`);
      }
      return { leaving, force };
    };
    const loop = await holdingLock(session, request, async (locked) => {
      const { survey, settings, resize, changes, warnings, ...chosen } = await planChanges(locked, options);
      await consent.require({ changes, ...cost }, warnings);
      begin();
      // The size goes first, so that no `up` replaces what is about to leave.
      await survey.store.update('cluster', { ...wantedRecord({ store: survey.store, settings }), resize });
      for (const { id } of chosen.leaving) leaving.add(id);
      force = endsMatchesNow(options) || warnings.length > 0;
      const routeTableId = survey.inventory.routeTables[0]?.id ?? '';
      const started = new MachineLoop(session, survey, { routeTableId }, { wants });
      const { seen, outcome: done } = await started.act(locked, survey.store);
      if (done?.passingError) throw done.passingError;
      if (session.boots && !seen.cluster && !force)
        throw new KubeUpError('Kubernetes stopped answering before the cordon.');
      isCordoned = !force;
      return started;
    });
    if (!session.boots) session.progress({ kind: 'skipped', step: DRAIN_LINE, text: 'nothing boots here' });

    const { deadlineMs = DEFAULT_DEADLINE_MS } = options;
    const everyMs = SECOND * Math.max(1, leaving.size / LOOKS_PER_SECOND);
    const giveUpAt = session.clock.now() + deadlineMs;
    await loop.settle(session, relock, {
      everyMs,
      withinMs: deadlineMs + 30 * MINUTE,
      onOnlyWaiting(reasons) {
        if (session.clock.now() < giveUpAt) return;
        if (!options.force) throw stillBusy(deadlineMs, reasons, first.settings);
        force = true;
      },
    });
    const ending = loop.looks.seen.instances.filter(({ state }) => state === 'shutting-down');
    await reported(session.progress, 'Instances terminated', () => waitForEnd(session.aws, ending));
    const report = await reportAfterChange(session);
    await finishResize(session, relock, { command: 'shrink' });
    return { ...report, ...outcome };
  });
}

const stillBusy = (waitedMs: number, reasons: string, settings: Settings): KubeUpError =>
  new DeadlineError(
    `After ${formatDuration(waitedMs)}, not every minion is empty (${reasons}). No match was ended, and no new one starts there.`,
    {
      remedy: `Allow longer with --deadline, end the matches at the deadline with --force, or keep the minions with \`kube-up grow\`.${hasScaler(settings) ? " If this lowered a group's max, raise that first." : ''}`,
    },
  );

async function planChanges(session: Session, options: ShrinkOptions): Promise<Planned> {
  const survey = await takeSurvey(session, { awaits: 'all', insistent: !endsMatchesNow(options) });
  const { machines: seen, cluster } = survey;
  const record = existingRecord(session, survey.store);
  const warnings = checkView(session, survey, options);
  const stored = storedSettingsOf(session, survey.store);
  const servers = cluster?.servers ?? [];
  const { isRunning, status } = (cluster && hasScaler(stored) && (await readScaler(cluster.client))) || {};
  const scaler = isRunning ? status : undefined;
  const differencesOf = comparingWith(launchSiteOf(survey.store, stored));
  const departures = chooseDepartures(
    { ...seen, servers, outdated: new Set(idsOf(minionsOf(seen).filter((one) => differencesOf(one).length > 0))) },
    { settings: stored, resize: record.resize, scaler, isRenewing: record.renewal !== undefined },
    options,
  );
  const leaving = new Set(departures.leaving.map(({ id }) => id));
  const busy = new Set([
    ...servers.filter(isMatch).map(({ status }) => status.nodeName),
    ...fencedOf(seen).flatMap((minion) => (whyFinished(cluster, minion) ? [] : minion.id)),
  ]);
  const others = [...reviewMachines({ machines: seen, wanted: { settings: departures.settings, leaving } })];
  const change = (action: Change['action']) => (what: string) => ({ action, what });
  const changes = [
    ...changesOfSettings(stored, departures.settings).map(change('change')),
    ...[...leaving].map((id) => change('delete')(`Minion ${id}${busy.has(id) ? ', once its matches have ended' : ''}`)),
    ...others.flatMap(({ subject, change }) => (change && !leaving.has(subject) ? change : [])),
    ...(await unplaceableFleets(survey, leaving)).map((name) =>
      change('change')(`The fleet ${name} will have nowhere to run`),
    ),
  ];
  return { ...departures, survey, changes, warnings };
}

/** Those that want servers, and select a minion that leaves but none that stays. */
async function unplaceableFleets({ machines: seen, cluster }: Survey, leaving: ReadonlySet<string>): Promise<string[]> {
  const fleets = cluster && leaving.size > 0 ? await ifPresent(cluster.client.list(Fleet)) : undefined;
  const nodes = minionsOf(seen).flatMap((minion) => nodeOf(seen, minion) ?? []);
  return (fleets?.items ?? []).flatMap(({ metadata, spec }) => {
    const homes = nodes.filter((node) => selectsNode(nodeAffinityOf(spec.template.spec.template.spec), node));
    const goes = homes.filter((node) => leaving.has(node.metadata.name));
    const stays = homes.some((node) => !goes.includes(node) && !drainReasonOf(node));
    return spec.replicas && goes.length > 0 && !stays ? `${metadata.namespace}/${metadata.name}` : [];
  });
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
  const { message, remedy } = whyNoView(survey);
  throw new KubeUpError(`Cannot see which minions have matches. ${message}`, {
    remedy: `${remedy} To remove them with any match that they have, add --force --deadline 0s.`,
  });
}
