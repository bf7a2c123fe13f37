import { KubeUpError } from '../base/errors.js';
import { type ClusterSettings, type GivenSettings, resolveSettings, type Settings } from '../config/index.js';
import { isInstalled } from '../install/index.js';
import type { Facts } from './graph/step.js';
import type { Session } from './session.js';
import type { Survey } from './survey/survey.js';

/** What was given over what was stored, in the region that the session found. */
export function settingsOf({ place }: Session, given: GivenSettings, stored: ClusterSettings | undefined): Settings {
  return resolveSettings({ ...given, name: place.name, region: place.region }, stored);
}

/** Only a command that `upgrades` replaces a controller that is installed. */
export async function factsOf(
  { boots }: Session,
  survey: Survey,
  settings: Settings,
  { upgrades }: { upgrades: boolean },
): Promise<Facts> {
  const deployedBy = survey.store.cluster?.deployedBy;
  const needsDeploy = boots && (deployedBy === undefined || (upgrades && (await differs(survey, settings))));
  return { ...survey, settings, boots, needsDeploy };
}

async function differs({ cluster }: Survey, settings: Settings): Promise<boolean> {
  if (!cluster) return true;
  try {
    return !(await isInstalled(cluster.client, settings));
  } catch (error) {
    if (error instanceof KubeUpError) return true;
    throw error;
  }
}
