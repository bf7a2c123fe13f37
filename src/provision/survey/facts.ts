import { KubeUpError } from '../../base/errors.js';
import {
  type ClusterSettings,
  type GivenSettings,
  hasScaler,
  resolveSettings,
  type Settings,
} from '../../config/index.js';
import { isInstalled, pingProblems, readScaler } from '../../install/index.js';
import { hasStrandedMinions, slotOf, withContents } from '../../machines/index.js';
import type { Store } from '../../records/store.js';
import { viewBackups } from '../backups/view.js';
import type { Facts } from '../graph/step.js';
import { layoutFor } from '../network/layout.js';
import { lacksNodeRules } from '../network/rules.js';
import { installSettingsOf } from '../records.js';
import type { Session } from '../session.js';
import { mastersIn } from './inventory.js';
import type { Survey } from './survey.js';

/** What was given over what was stored, in the region that the session found. */
export function settingsOf({ place }: Session, given: GivenSettings, stored: ClusterSettings | undefined): Settings {
  return resolveSettings({ ...given, name: place.name, region: place.region }, stored);
}

export const storedSettingsOf = (session: Session, { cluster }: Store): Settings =>
  settingsOf(session, {}, cluster?.settings);

/** Only a command that `upgrades` replaces a controller that is installed. */
export async function factsOf(
  session: Session,
  survey: Survey,
  settings: Settings,
  { upgrades }: { upgrades: boolean },
): Promise<Facts> {
  const { boots } = session;
  const deployedBy = survey.store.cluster?.deployedBy;
  const needsDeploy = boots && (deployedBy === undefined || (upgrades && (await differs(session, survey, settings))));
  const { inventory, cluster } = survey;
  // Only a master that was away, or a rule that is missing, can silence a minion that is well.
  const isStranding = hasStrandedMinions(survey.machines, survey.store.cluster?.layout?.addressesSince);
  const excusesSilence = !cluster || isStranding || lacksNodeRules(inventory.securityGroups, settings);
  const masterPublicIps = [0, 1, 2].map((slot) => inventory.addresses.find((one) => slotOf(one) === slot)?.publicIp);
  const wanted = { settings, masterPublicIps, excusesSilence };
  const machines = await withContents(cluster?.client, survey.machines, wanted);
  const scaler = cluster && hasScaler(settings) ? await readScaler(cluster.client) : undefined;
  const layout = layoutFor(survey.store.cluster, settings, inventory.subnets);
  const retiring = mastersIn(inventory).flatMap(({ id }) => (survey.store.cluster?.retiring?.includes(id) ? id : []));
  const backups = settings.backups ? await viewBackups(session, survey) : undefined;
  const programs = {
    scaler,
    backups,
    pingProblems: cluster && settings.ping ? await pingProblems(cluster.client) : undefined,
  };
  return { ...survey, ...programs, settings, boots, layout, retiring, needsDeploy, machines, wanted, upgrades };
}

async function differs({ place }: Session, { cluster, store }: Survey, settings: Settings): Promise<boolean> {
  if (!cluster) return true;
  try {
    return !(await isInstalled(cluster.client, { ...installSettingsOf(store, settings), place }));
  } catch (error) {
    if (error instanceof KubeUpError) return true;
    throw error;
  }
}
