import { consoleOutput } from '../../aws/index.js';
import { counted } from '../../base/text.js';
import { masterCountOf, type Settings } from '../../config/index.js';
import { BOOT_MS, bootFailureIn, isFenced } from '../../machines/index.js';
import type { Change, ChangeReport } from '../../reports/types.js';
import { type OpenedBackup, openBackup } from '../backups/open.js';
import { hasLostData, isDataDisk } from '../masters/slots.js';
import type { RestoreOptions } from '../options.js';
import { behindFence, raiseFence } from '../restore/fence.js';
import { describeLosses } from '../restore/losses.js';
import { type VersionChange, versionChangeFor } from '../restore/version.js';
import type { Session } from '../session.js';
import { masterIn, mastersIn, minionsIn } from '../survey/inventory.js';
import { existingRecord, type Survey } from '../survey/survey.js';
import { type Aim, converge } from './converge.js';
import { aimOfUp } from './up.js';

/** Takes Kubernetes back to a backup. The minions keep their matches behind a fence, and new ones take the new matches. */
export function restore(options: RestoreOptions): Promise<ChangeReport> {
  let backup: OpenedBackup | undefined;
  let hasFenced = false;
  const aim = async (session: Session, survey: Survey): Promise<Aim> => {
    const record = existingRecord(session, survey.store);
    const earlier = record.restore;
    const id = options.backup ?? earlier?.backup;
    const isSame = earlier !== undefined && earlier.backup === id;
    // No other command can change these meanwhile, and either could keep the backup from its master.
    const { adminCidr, masterType } = options.settings;
    const usual = { ...aimOfUp(session, survey, { adminCidr, masterType }), retiring: [] };
    const resumed = { ...usual, notices: [`Finishing the earlier restore of ${id}, and starting no other.`] };
    const isLoaded =
      earlier?.phase === 'loaded' && (survey.cluster || !hasLostData({ ...survey, boots: session.boots }));
    if (isSame && isLoaded) return resumed;

    const opened = (backup ??= await openBackup(
      session,
      survey.store,
      earlier?.phase === 'loaded' ? options.backup : id,
    ));
    if (hasFenced || (isSame && earlier.phase === 'fenced' && !(await hasFailedMaster(session, survey))))
      return { ...resumed, backup: opened };
    const version = await versionChangeFor(session, record, opened);
    const prelude = {
      changes: changesOf(survey, usual.settings, opened.id, version),
      warnings: await describeLosses(session, survey, opened),
      after: behindFence(survey, opened.id),
      async run(locked: Session): Promise<void> {
        await raiseFence(locked, survey.store, survey.everything, opened.id, version?.fields);
        hasFenced = true;
      },
    };
    return { ...usual, notices: options.dryRun ? prelude.warnings : [], backup: opened, prelude };
  };
  return converge(options, { command: 'restore', aim });
}

/** It holds nothing that the backup does not, so one that has had its time is simply ended. */
async function hasFailedMaster({ aws, clock }: Session, { inventory }: Survey): Promise<boolean> {
  const master = masterIn(inventory);
  if (!master) return false;
  return clock.now() - master.launchedAt > BOOT_MS || bootFailureIn(await consoleOutput(aws, master.id)) !== undefined;
}

function changesOf(
  { inventory, store }: Survey,
  settings: Settings,
  backup: string,
  version: VersionChange | undefined,
): Change[] {
  const open = store.cluster?.restore?.phase === 'fenced' ? [] : minionsIn(inventory).filter((one) => !isFenced(one));
  const fence = `Fence ${counted(open.length, 'minion')}: matches there go on, and each minion is removed after its last`;
  return [
    ...mastersIn(inventory).map(({ id }): Change => ({ action: 'delete', what: `Master ${id}` })),
    ...inventory.volumes.filter(isDataDisk).map(({ id }): Change => ({ action: 'delete', what: `Data disk ${id}` })),
    ...(open.length > 0 ? [{ action: 'change', what: fence } as const] : []),
    ...(version ? [{ action: 'change', what: version.what } as const] : []),
    {
      action: 'create',
      what: `${counted(masterCountOf(settings), 'master')} (${settings.masterType}) from the backup ${backup}`,
    },
  ];
}
