import { KubeUpError } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { Catalog, DEFAULT_DEADLINE_MS, idsOf, waitForEnd } from '../../machines/index.js';
import { holdingLock } from '../../records/lock.js';
import type { ChangeReport } from '../../reports/types.js';
import { MasterBootError } from '../masters/boot-watch.js';
import { MachinesFailedError } from '../minions/deadlines.js';
import type { ReplaceOptions } from '../options.js';
import { launchSiteOf, storedRenewal } from '../records.js';
import { relockFor } from '../relock.js';
import { FirstPass, isForAll } from '../renewal/aim.js';
import { formerPins } from '../renewal/images.js';
import { renewMinions } from '../renewal/minions.js';
import { checkRenewalRequest, outdatedMasters } from '../renewal/plan.js';
import { notice, type Session } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import { mastersIn } from '../survey/inventory.js';
import { existingRecord, type Survey, takeSurvey } from '../survey/survey.js';
import { convergeIn, type Run } from './converge.js';
import { GO_ON, withChanges } from './failure-message.js';
import { aimOfUp } from './up.js';

export async function replace(options: ReplaceOptions): Promise<ChangeReport> {
  checkRenewalRequest(options);
  const work = async (session: Session, begin: () => void): Promise<ChangeReport> => {
    const run = { session, begin, catalog: new Catalog(session) };
    try {
      return await renew(run, options);
    } catch (cause) {
      const hasFailed = cause instanceof MachinesFailedError || cause instanceof MasterBootError;
      const hasGoneBack = hasFailed && (await giveUp(session));
      if (!hasGoneBack || !(cause instanceof MasterBootError)) throw cause;
      await replaceMasters(run, [cause.masterId]);
      throw new KubeUpError(`${cause.message} A master on the former image has taken its place.`, {
        output: cause.output,
        remedy: 'To renew the machines without the new image, add --keep-image.',
      });
    }
  };
  return withChanges(options, work, GO_ON);
}

/** Minions go first, so that a new image has hosted a game before a master depends on it. */
async function renew(run: Run, options: ReplaceOptions): Promise<ChangeReport> {
  const { session, catalog } = run;
  const first = new FirstPass(catalog, options);
  const started = await convergeIn(run, options, { command: 'replace', aim: first.aim });
  if (started.dryRun || !first.hasSequel) return started;

  const survey = await look(session);
  const relock = relockFor({ command: 'replace', tags: survey.store.cluster?.settings.tags }, survey.store);
  const { deadlineMs = DEFAULT_DEADLINE_MS } = options;
  const renewing = { ...run, relock, deadlineMs, forcible: first.forcible, startedAt: session.clock.now() };
  await renewMinions(renewing, survey, 'handed over');

  // The masters do not wait for the minions' last matches.
  const { machines: seen, inventory, store } = await look(session);
  await relock(session, (_, fresh) => {
    const record = existingRecord(session, fresh);
    return fresh.update('cluster', { formerImages: formerPins(seen, record, record.images) });
  });
  const inputs = launchSiteOf(store, aimOfUp(session, survey, {}).settings);
  const outdated = isForAll(options) && !store.cluster?.upgrade ? outdatedMasters(mastersIn(inventory), inputs) : [];
  if (outdated.length > 0) await replaceMasters(run, idsOf(outdated));
  await renewMinions(renewing, await look(session), 'gone');

  const { machines: last } = await look(session);
  const ending = last.instances.filter(({ state }) => state === 'shutting-down');
  await reported(session.progress, 'Instances terminated', () => waitForEnd(session.aws, ending));
  await relock(session, async (_, fresh) => {
    // Another command may have added to the renewal meanwhile, and then it is that one's to end.
    if (storedRenewal(fresh, storedSettingsOf(session, fresh), last)?.due.size) return;
    const record = existingRecord(session, fresh);
    await fresh.update('cluster', { renewal: undefined, formerImages: formerPins(last, record, record.images) });
  });
  // The last old minion may have kept kube-proxy from its balancer.
  return { ...(await replaceMasters(run, [])), plan: started.plan };
}

async function look(session: Session): Promise<Survey> {
  const survey = await takeSurvey(session, { awaits: 'all', insistent: true });
  if (survey.unreachable) throw new KubeUpError(survey.unreachable.message, survey.unreachable);
  return survey;
}

/** It also repairs what `up` would. The first plan was agreed to, so it asks nothing. */
function replaceMasters(run: Run, ids: readonly string[]): Promise<ChangeReport> {
  return convergeIn(
    run,
    { confirm: () => Promise.resolve(true) },
    {
      command: 'replace',
      aim: (session, survey) => ({
        ...aimOfUp(session, survey, {}),
        notices: [],
        retiring: idsOf(mastersIn(survey.inventory)).filter((id) => ids.includes(id)),
      }),
    },
  );
}

/** Ends the renewal, so that nothing more is launched for it. Returns whether a former image is pinned again. */
async function giveUp(session: Session): Promise<boolean> {
  const { store: before } = await takeSurvey(session);
  return holdingLock(session, { command: 'replace', tags: before.cluster?.settings.tags }, async (locked) => {
    const { machines: seen, store } = await takeSurvey(locked);
    const record = existingRecord(session, before.sameCluster(store));
    const former = formerPins(seen, record, record.images);
    const images = { ...record.images, ...former };
    await store.update('cluster', { images, formerImages: undefined, renewal: undefined, retiring: undefined });
    for (const id of Object.values(former ?? {})) notice(session, `New machines get the former image again, ${id}.`);
    return former !== undefined;
  });
}
