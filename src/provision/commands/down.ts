import { FAULT_PATIENCE_MS, isInUse } from '../../aws/index.js';
import { pause, SECOND } from '../../base/clock.js';
import { KubeUpError, messageOf, UsageError } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { counted } from '../../base/text.js';
import { hasScaler } from '../../config/index.js';
import { ownedBy, terminateMasters } from '../../machines/index.js';
import { linkedClusters } from '../../reports/links.js';
import type { DownReport, Plan } from '../../reports/types.js';
import { isMatch } from '../../resources/index.js';
import { bucketsOf, describeBucket, keepBucket, keptAs, planToKeep, removeBucket } from '../backups/removal.js';
import { type Failure, holdingsOf, tearDown } from '../graph/teardown.js';
import { removeKubeconfig } from '../masters/connection.js';
import { describeRole, removeRole } from '../masters/role-own.js';
import { roleToRemove } from '../masters/role-removal.js';
import { findStrangers, findTies } from '../network/strangers.js';
import type { DownOptions } from '../options.js';
import { Consent } from '../plan/consent.js';
import { holdingLock } from '../../records/lock.js';
import { pathOfCluster } from '../../records/store.js';
import { describePlace, notice, type Session } from '../session.js';
import { masterIn, resourcesIn, takeInventory, withoutBorrowed } from '../survey/inventory.js';
import { whyMatchesAreUnknown } from '../survey/matches.js';
import { minionsInPlay, refuseUnknownEndpoint, type Survey, takeSurvey } from '../survey/survey.js';
import { withChanges } from './failure-message.js';

const MOST_PASSES = 30;

/** Deletes all that carries the cluster's tag, and then its records. It needs neither those nor the master. */
export function down(options: DownOptions): Promise<DownReport> {
  return withChanges(options, (session, begin) => remove(session, options, begin), 'Run the same command to finish.');
}

async function remove(session: Session, options: DownOptions, begin: () => void): Promise<DownReport> {
  const { place } = session;
  const { dryRun = false, force = false, keepBackups = false } = options;
  if (place.target === 'aws' && options.unattended && !dryRun && options.settings.name === undefined) {
    throw new UsageError('On AWS, down takes --yes only together with the name of the cluster.', {
      remedy: `To delete ${describePlace(place)}, add --name ${place.name}.`,
    });
  }
  const first = await takeSurvey(session, { awaits: 'all', insistent: !force && !dryRun });
  const { plan, keptBackups } = await planRemoval(session, first, keepBackups);
  const report = { ...place, found: plan.changes.length > 0, plan, dryRun, ...(keptBackups && { keptBackups }) };
  if (dryRun) {
    for (const text of verdictOn(session, first, force)) notice(session, text);
    return report;
  }
  if (report.found) {
    const consent = new Consent(place, options.confirm, 'Delete all this?');
    await consent.require(plan, checkMatches(session, first, force));
    const request = { command: 'down', tags: first.store.cluster?.settings.tags };
    await holdingLock(session, request, async (locked, lock) => {
      const survey = await takeSurvey(locked, { awaits: 'all', insistent: !force && !first.unreachable });
      const { plan, role, buckets } = await planRemoval(locked, survey, keepBackups);
      const askedAt = session.clock.now();
      await consent.require(plan, checkMatches(session, survey, force));
      // A match may have started while a person read the new plan.
      if (session.clock.now() - askedAt > SECOND) checkMatches(session, await takeSurvey(locked), force);
      begin();
      const last = await stopScaler(locked, await afterLinks(locked, survey, options));
      await deleteEverything(locked, last);
      for (const bucket of buckets) {
        if (keepBackups) await keepBucket(locked, last.store, bucket);
        else await reported(session.progress, `Delete ${describeBucket(bucket)}`, () => removeBucket(locked, bucket));
      }
      if (role) await reported(session.progress, `Delete ${describeRole(role)}`, () => removeRole(locked));
      const names = last.store.parameters.map(({ name }) => name);
      await reported(session.progress, 'Delete the records in SSM', () => lock.dissolve(names));
    });
  }
  await removeKubeconfig(session);
  return report;
}

/** The other clusters may take minutes to reach, and a match may start meanwhile. Returns a survey from after that. */
async function afterLinks(
  session: Session,
  survey: Survey,
  { leaveLinks, force = false }: DownOptions,
): Promise<Survey> {
  if (!leaveLinks || linkedClusters(survey.store.links).length === 0) return survey;
  await leaveLinks(session.place, survey.store.links);
  const later = await takeSurvey(session, { awaits: 'all', insistent: !force && !survey.unreachable });
  try {
    checkMatches(session, later, force);
  } catch (error) {
    notice(session, "The cluster's links have been removed from the other clusters. `kube-up link` makes one again.");
    throw error;
  }
  return later;
}

/** With the role and the buckets, which no search of EC2 finds. */
interface Removal extends Pick<DownReport, 'plan' | 'keptBackups'> {
  readonly role: string | undefined;
  readonly buckets: readonly string[];
}

async function planRemoval(session: Session, survey: Survey, keepBackups: boolean): Promise<Removal> {
  const { everything, store } = survey;
  const [role, buckets] = await Promise.all([roleToRemove(session, survey), bucketsOf(session, store)]);
  const kept = keepBackups ? buckets.map((bucket) => keptAs(store, bucket)) : [];
  const links = linkedClusters(store.links).map(({ id }) => `Links with ${id}, in that cluster too`);
  const things = [...links, ...holdingsOf(everything).map(({ what }) => what)];
  if (!keepBackups) things.push(...buckets.map(describeBucket));
  if (role) things.push(describeRole(role));
  if (things.length > 0 || store.parameters.length > 0)
    things.push(`SSM parameters under ${pathOfCluster(session.place.name)}`);
  const changes = [...things.map((what) => ({ action: 'delete', what }) as const), ...kept.map(planToKeep)];
  const plan = { changes, usdPerHour: 0, ...(await cautionsOnBorrowed(session, survey)) };
  return { plan, role, buckets, ...(kept.length > 0 && { keptBackups: kept }) };
}

/** The VPC's owner may have tied things to the cluster's, and should hear of that before the machines are gone. */
async function cautionsOnBorrowed(session: Session, { borrowed, everything }: Survey): Promise<Pick<Plan, 'cautions'>> {
  if (!borrowed) return {};
  const strangers = await findTies(session, everything, borrowed);
  const stuck = `down deletes the machines, but cannot finish until you remove ${strangers.join(', ')}.`;
  return { cautions: [`The VPC ${borrowed.id} and its gateway stay.`, ...(strangers.length > 0 ? [stuck] : [])] };
}

/** Returns what the user should be warned of. */
function checkMatches(session: Session, survey: Survey, force: boolean): string[] {
  const { length: matches } = survey.cluster?.servers.filter(isMatch) ?? [];
  const unknown = whyMatchesAreUnknown(session.place, survey);
  if (force && matches > 0) return ['Matches are running, and will end.'];
  if (force) return unknown ? [`It is not known whether matches are running. ${unknown.message}`] : [];
  if (matches > 0 && minionsInPlay(session.place, survey.store, survey.everything).length > 0) {
    throw new KubeUpError(`${counted(matches, 'match is', 'matches are')} running. Nothing was deleted.`, {
      remedy: 'Let them end first, as `kube-up shrink --to 0` does, or end them with `kube-up down --force`.',
    });
  }
  if (!unknown) return [];
  refuseUnknownEndpoint(session, survey);
  throw new KubeUpError(`Cannot see whether matches are running, so nothing was deleted. ${unknown.message}`, {
    remedy: `${unknown.remedy} To delete the cluster with any match that it has, run \`kube-up down --force\`.`,
  });
}

/** A dry run still gives its plan, which programs read on a live cluster. */
function verdictOn(session: Session, survey: Survey, force: boolean): string[] {
  try {
    return checkMatches(session, survey, force);
  } catch (error) {
    return [`Without --dry-run, down would refuse: ${messageOf(error)}`];
  }
}

/** A scaler would replace each minion that goes. Returns a survey that has all that it launched up to its end. */
async function stopScaler(session: Session, survey: Survey): Promise<Survey> {
  const { store, everything } = survey;
  const { role, settings } = store.cluster ?? {};
  const mayScale = settings
    ? role !== undefined && (hasScaler(settings) || !settings.backups)
    : masterIn(everything)?.profile !== undefined;
  if (!mayScale || !masterIn(everything)) return survey;
  await reported(session.progress, 'Terminate the master, which stops the scaler', () =>
    terminateMasters(session.aws, everything.instances),
  );
  return takeSurvey(session, { awaits: 'all' });
}

/** Goes on until a fresh search shows nothing. A search may still list what has gone, or show something only now. */
async function deleteEverything(session: Session, { everything, borrowed }: Survey): Promise<void> {
  const { aws, clock, signal, place } = session;
  const known = new Set<string>();
  let inventory = everything;
  let giveUpAt = Infinity;
  for (let pass = 1; ; pass++) {
    for (const { id } of resourcesIn(inventory)) known.add(id);
    const failures = await tearDown(session, inventory);
    const [refused] = failures.filter(({ error }) => !isInUse(error));
    if (refused) throw leftBehind([refused], []);
    inventory = withoutBorrowed(await takeInventory(aws, ownedBy(place.name)), borrowed?.id);
    const left = holdingsOf(inventory).map(({ what }) => what);
    if (left.length === 0) return;
    const hasNews = resourcesIn(inventory).some(({ id }) => !known.has(id));
    if (failures.length > 0 && !hasNews)
      throw leftBehind(
        failures,
        await (borrowed ? findTies(session, inventory, borrowed) : findStrangers(session, inventory)),
      );
    giveUpAt = Math.min(giveUpAt, clock.now() + FAULT_PATIENCE_MS);
    if ((clock.now() >= giveUpAt && !hasNews) || pass === MOST_PASSES) {
      throw new KubeUpError(`EC2 still lists these after they were deleted: ${left.join(', ')}.`);
    }
    if (!hasNews) await pause(clock, 2 * SECOND, signal);
  }
}

function leftBehind(failures: readonly Failure[], strangers: readonly string[]): unknown {
  const { error } = failures[0] ?? {};
  if (!(error instanceof KubeUpError)) return error;
  const stuck = `Could not delete: ${failures.map(({ what }) => what).join(', ')}.`;
  if (strangers.length === 0)
    return new KubeUpError(`${stuck} ${messageOf(error)}`, { cause: error, remedy: error.remedy });
  return new KubeUpError(`${stuck} In the way, and not the cluster's own: ${strangers.join(', ')}.`, {
    cause: error,
    remedy: 'kube-up deletes only what carries its tag. Move or delete those yourself.',
  });
}
