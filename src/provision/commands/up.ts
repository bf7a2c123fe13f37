import type { Instance } from '../../aws/index.js';
import { UsageError } from '../../base/errors.js';
import { packageVersion } from '../../base/package-files.js';
import {
  type ClusterSettings,
  type GivenSettings,
  isScaled,
  masterCountOf,
  type NodeGroup,
  type Settings,
  sizeNotices,
} from '../../config/index.js';
import { isNewerVersion } from '../../install/index.js';
import { type BootVersions, headcount } from '../../machines/index.js';
import type { ChangeReport } from '../../reports/types.js';
import { hasFirstReleaseMaster } from '../masters/slots.js';
import { withSize } from '../minions/sizes.js';
import { type Placement, placementOf } from '../network/placement.js';
import type { ChangeOptions } from '../options.js';
import { changedKeys } from '../plan/settings-changes.js';
import type { Session } from '../session.js';
import { settingsOf } from '../survey/facts.js';
import { masterIn, mastersIn } from '../survey/inventory.js';
import type { Survey } from '../survey/survey.js';
import { checkAgainstStored } from '../versions/existing.js';
import { versionsFor } from '../versions/resolve.js';
import { cautionsAbout } from '../versions/support.js';
import { type Aim, converge } from './converge.js';

const FIXED_AT_LAUNCH = ['sshKey', 'instanceProfile', 'image', 'reservedCpu', 'reservedMemory'];

/** Creates the cluster, finishes a half-made one, or repairs one that has drifted. It removes no healthy node. */
export function up(options: ChangeOptions): Promise<ChangeReport> {
  const given = options.settings;
  // Looked up once, so that the cluster gets the release that the plan was made for.
  let firstVersions: BootVersions | undefined;
  const aim = async (session: Session, survey: Survey): Promise<Aim> => {
    const { chosen, cautions } = await placementOf(session, survey, given);
    const usual = { ...aimOfUp(session, survey, given, chosen), cautions };
    const record = survey.store.cluster;
    if (record) return { ...usual, notices: [...usual.notices, ...checkAgainstStored(given.kubernetes, record)] };
    firstVersions ??= await versionsFor(session, given.kubernetes);
    // The local cloud has no newer version to offer.
    const ofVersion = session.releaseSite ? cautionsAbout(firstVersions.kubernetes, session.clock.now()) : [];
    return { ...usual, firstVersions, cautions: [...cautions, ...ofVersion] };
  };
  return converge(options, { command: 'up', vpc: given.vpc, aim });
}

export function aimOfUp(session: Session, survey: Survey, given: GivenSettings, chosen: Placement['chosen'] = {}): Aim {
  const record = survey.store.cluster;
  let settings = settingsOf(session, { ...given, ...chosen }, record && { ...record.settings, ...chosen });
  if (!record) return { settings, resize: undefined, notices: [] };

  const notices = sizeNotices(given, record.settings);
  let { resize } = record;
  for (const group of settings.groups) {
    const { name, size } = group;
    const old = record.settings.groups.find((one) => one.name === name) ?? group;
    const stored = old.size;
    const { length: staying } = headcount(survey.machines, { settings }, group).staying;
    // Lowering a min leaves the removing to the scaler. A group that stops scaling keeps what it has.
    const floor = isScaled(group) ? 0 : isScaled(old) ? staying : Math.min(stored, staying);
    if (size < floor) {
      notices.push(
        `up removes no minion, so the group ${name} keeps ${floor}. For ${size}, run \`kube-up shrink --to ${size}\`.`,
      );
      settings = withSize(settings, name, floor);
    }
    if (resize?.group === name && Math.max(size, floor) !== stored) resize = undefined;
  }
  if (masterIn(survey.inventory)) notices.push(...checkAgainstMachines(record.settings, settings));
  if (isNewerVersion(record.deployedBy ?? '0', packageVersion())) {
    notices.push(
      `kube-up ${record.deployedBy} installed this cluster's controller, so this older release leaves it alone.`,
    );
  }
  if (masterCountOf(settings) < masterCountOf(record.settings) && masterIn(survey.inventory)) {
    throw new UsageError('A cluster with three masters cannot go back to one.', {
      remedy: 'Leave --masters out, or make a second cluster with --name.',
    });
  }
  const gainsMasters = masterCountOf(settings) > masterCountOf(record.settings);
  // More masters mean more zones, unless those were given too.
  if (gainsMasters && given.zones === undefined) settings = { ...settings, zones: undefined };
  return { settings, resize, notices, retiring: mastersToReplace(survey, record.settings, settings) };
}

/** Only for a change of settings. A master whose type someone changed in EC2 is left as it is. */
function mastersToReplace(survey: Survey, stored: ClusterSettings, settings: Settings): string[] {
  const isDue = ({ id, type }: Instance): boolean =>
    (settings.masterType === stored.masterType
      ? survey.store.cluster?.retiring?.includes(id) === true
      : type !== settings.masterType) ||
    (masterCountOf(settings) > 1 && hasFirstReleaseMaster(survey));
  return mastersIn(survey.inventory)
    .filter(isDue)
    .map(({ id }) => id);
}

/** Says what only new machines will get. */
function checkAgainstMachines(stored: ClusterSettings, settings: Settings): string[] {
  const hardware = ({ instanceTypes, diskGb, spot }: NodeGroup): string => [instanceTypes, diskGb, spot].join();
  const evictions = ({ taints }: NodeGroup): string[] =>
    taints.filter(({ effect }) => effect === 'NoExecute').map(({ key, value = '' }) => `${key}=${value}`);
  const gainsEviction = (old: NodeGroup, group: NodeGroup): boolean =>
    evictions(group).some((taint) => !evictions(old).includes(taint));
  const changed = [
    ...changedKeys(stored, settings).filter((key) => FIXED_AT_LAUNCH.includes(key)),
    ...settings.groups.flatMap((group) => {
      const old = stored.groups.find(({ name }) => name === group.name) ?? group;
      return [
        ...(hardware(old) === hardware(group) ? [] : [`the machines of the group ${group.name}`]),
        ...(gainsEviction(old, group) ? [`the NoExecute taints of the group ${group.name}`] : []),
      ];
    }),
  ];
  if (changed.length === 0) return [];
  return [
    `The change to ${changed.join(' and ')} reaches only minions launched from now on. To renew the others, run \`kube-up replace\`.`,
  ];
}
