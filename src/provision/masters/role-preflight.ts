// What is checked before the settings that need a role are stored.
import * as cloud from '../../aws/index.js';
import { UsageError } from '../../base/errors.js';
import { podsOnMasters } from '../../install/index.js';
import { idsOf } from '../../machines/index.js';
import type { Facts } from '../graph/step.js';
import type { Outlook } from '../plan/account-limits.js';
import { notice, type Session } from '../session.js';
import { mastersIn, minionsIn } from '../survey/inventory.js';
import { describePodsOnMaster, lackingProfile } from './role.js';
import { refuseStrangers, reviewOwnRole } from './role-own.js';
import { roleNameOf } from './role-policy.js';
import { makesRole, needsRole, viewOwn } from './role-view.js';

// Only to see whether the call is allowed.
const NO_INSTANCE = 'i-00000000000000000';

const explainRights = cloud.explainDenial(
  'The scaler and backups need a role on the masters.',
  'Add the statements of docs/iam-policy.json whose names start with OnlyForTheScaler, which backups need too. ' +
    'To need fewer, have someone make an instance profile with docs/scaler-policy.json, and name it with --master-profile.',
);

async function checkProfile(aws: cloud.Aws, name: string, flag: string): Promise<void> {
  const profile = await cloud.findProfile(aws, name);
  if (profile?.role) return;
  throw new UsageError(
    profile
      ? `The instance profile ${name} holds no role.`
      : `IAM has no instance profile named ${JSON.stringify(name)}.`,
    { remedy: `Give ${flag} the name of a profile that holds a role. That may differ from the role's own name.` },
  );
}

function refuseMisuse({ session, seen, settings: { masterProfile, instanceProfile } }: Outlook): void {
  const own = roleNameOf(session.place);
  if (cloud.isSameProfile(masterProfile, own)) {
    throw new UsageError(`kube-up makes and deletes the instance profile ${own} itself.`, {
      remedy: 'Leave --master-profile out, or name a profile of your own.',
    });
  }
  // Minions keep the profile that they were launched with.
  const onMinions = [instanceProfile, ...minionsIn(seen.inventory).map(({ profile }) => profile)];
  const shared = onMinions.find((profile) => cloud.isSameProfile(profile, masterProfile ?? own));
  if (shared) {
    throw new UsageError(`The minions cannot have the masters' profile ${shared}: games run on them.`, {
      remedy: 'Give the masters a profile that no minion has, with --master-profile.',
    });
  }
}

/** It makes no call unless the role or the masters' profile is about to change. */
async function checkProfiles({ session, seen, settings }: Outlook, masters: readonly string[]): Promise<void> {
  const { aws, place } = session;
  if (changesOwnRole({ ...seen, settings })) {
    const view = await viewOwn(session, { ...settings, ...(!makesRole(settings) && { instanceProfile: undefined }) });
    if (makesRole(settings)) refuseStrangers(view, place.name);
    if (view.minions.profile && !view.minions.role) await checkProfile(aws, view.minions.profile, '--instance-profile');
  }
  if (lackingProfile({ ...seen, settings }).length === 0) return;
  await cloud.findAssociation(aws, masters[0] ?? NO_INSTANCE);
  if (needsRole(settings) && settings.masterProfile)
    await checkProfile(aws, settings.masterProfile, '--master-profile');
}

/** It only reads. */
export async function checkRole(outlook: Outlook): Promise<void> {
  const { session, catalog, seen, settings } = outlook;
  const stored = seen.store.cluster?.role;
  if (!stored && !needsRole(settings)) return;
  if (needsRole(settings)) refuseMisuse(outlook);
  const masters = idsOf(mastersIn(seen.inventory));
  await checkProfiles(outlook, masters).catch(explainRights);
  const api = seen.cluster?.client;
  if (stored || masters.length === 0 || !api) return;
  await catalog.once('pods on the master', async () => {
    const pods = await podsOnMasters(api, masters);
    if (pods.length > 0) notice(session, `${describePodsOnMaster(pods)} Delete them unless you trust them.`);
  });
}

type Wanting = Pick<Facts, 'store' | 'settings' | 'role'>;

const changesOwnRole = (facts: Wanting): boolean =>
  makesRole(facts.settings) ? [...reviewOwnRole(facts)].length > 0 : facts.store.cluster?.role?.own !== undefined;

/** Many may read IAM and not write it. The call that tells is a write in name, so a dry run leaves it out. */
export async function checkMayChangeRole({ aws, place }: Session, facts: Wanting): Promise<void> {
  if (changesOwnRole(facts)) await cloud.tryChangingRole(aws, roleNameOf(place)).catch(explainRights);
}
