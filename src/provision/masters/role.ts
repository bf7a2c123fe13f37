// Gives the masters their instance profile once no game can get at it there, and takes it away again.
import { findInstances, type Instance, isAlive, isSameProfile, setProfile } from '../../aws/index.js';
import type { Settings } from '../../config/index.js';
import { enforceGuard, removeGuard } from '../../install/index.js';
import type { KubeApi } from '../../kube/index.js';
import { idsOf, isMaster, ownedBy } from '../../machines/index.js';
import { type Facts, type Finding, step, type StepContext, will } from '../graph/step.js';
import type { Session } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import { masterIn, mastersIn } from '../survey/inventory.js';
import { kubernetesApi as api } from './api.js';
import { mastersRunning as masters } from './instance.js';
import { describeRole, ownRole, removeRole } from './role-own.js';
import { roleNameOf } from './role-policy.js';
import { makesRole, needsRole } from './role-view.js';

const GUARD = 'Admission policy that keeps pods off the master';

/** The instance profile that the masters should have. */
function masterProfileOf(settings: Settings): string | undefined {
  if (!needsRole(settings)) return settings.instanceProfile;
  return settings.masterProfile ?? roleNameOf({ name: settings.name, region: settings.region ?? '' });
}

/** The ids of the masters that are not known to have it, or just `master` while there is none. */
export function lackingProfile({
  settings,
  inventory,
  role,
}: Pick<Facts, 'settings' | 'inventory' | 'role'>): string[] {
  const ids = masterIn(inventory) ? idsOf(mastersIn(inventory)) : ['master'];
  return ids.filter((id) => !isSameProfile(role?.profiles.get(id), masterProfileOf(settings)));
}

export const describePodsOnMaster = (pods: readonly string[]): string =>
  `These pods run on the master, where a pod can get the masters' AWS credentials: ${pods.join(', ')}.`;

function* review(facts: Facts): Iterable<Finding> {
  const { store, settings, inventory, role, boots, cluster } = facts;
  const stored = store.cluster?.role;
  const subject = masterIn(inventory)?.id ?? 'master';
  if (stored && (!needsRole(settings) || (stored.own && !makesRole(settings)))) {
    const change = stored.own
      ? will('delete', describeRole(stored.own))
      : will('change', "Take the masters' own profile off them");
    yield { code: 'role-unused', subject, message: 'A role that the masters had is no longer needed.', ...change };
  }
  if (!needsRole(settings)) {
    const message = 'The admission policy that keeps pods off the master is no longer needed.';
    if (role?.hasStrayGuard) yield { code: 'role-unused', subject, message, ...will('delete', GUARD) };
    return;
  }
  if (boots && (!stored || (cluster && role?.guard?.isInstalled === false))) {
    const message =
      'The admission policy that keeps pods off the master is missing, has been changed, or names other masters.';
    yield { code: 'master-unguarded', subject, message, ...will('create', GUARD) };
  }
  const profile = masterProfileOf(settings);
  for (const [n, id] of lackingProfile(facts).entries()) {
    const master = id === 'master' ? 'master' : `master ${id}`;
    const message = `The ${master} does not have the instance profile ${profile}, so its programs cannot call AWS.`;
    const change = will('change', `Give the masters the instance profile ${profile}`);
    yield { code: 'instance-profile-differs', subject: id, message, ...(n === 0 && change) };
  }
  if (role?.guard?.pods.length) {
    const remedy = 'Delete them, or move them to a minion. No new one can start there.';
    yield { code: 'master-has-pods', subject, message: describePodsOnMaster(role.guard.pods), remedy, tolerated: true };
  }
}

/** The survey shows nothing of a master that was launched after it, nor of a cluster that did not answer. */
function isUnseen(context: StepContext, running: readonly Instance[], api: KubeApi | undefined): boolean {
  const { store, role, inventory } = context;
  if (!store.cluster?.role && !store.cluster?.backups) return false;
  const surveyed = idsOf(mastersIn(inventory));
  const hasOthers = surveyed.length !== running.length || running.some(({ id }) => !surveyed.includes(id));
  return hasOthers || (api !== undefined && !role?.guard && role?.hasStrayGuard === undefined);
}

/** Another command may have replaced one since, and a search may not show one that this command launched. */
async function mastersNow({ aws, place }: Session, running: readonly Instance[]): Promise<string[]> {
  const listed = (await findInstances(aws, ownedBy(place.name))).filter(isMaster);
  return idsOf([...new Map([...running, ...listed].map((one) => [one.id, one])).values()].filter(isAlive));
}

/** With no `api`, nothing boots, and so there is no pod to keep away. */
async function settle(context: StepContext, running: readonly Instance[], api: KubeApi | undefined): Promise<void> {
  if (!isUnseen(context, running, api) && ![...review(context)].some(({ change }) => change)) return;
  await context.relock(context, async (locked, store) => {
    // Another `up` may have stored later settings.
    const settings = storedSettingsOf(locked, store);
    const stored = store.cluster?.role;
    if (!stored) return api && !needsRole(settings) ? removeGuard(api) : undefined;
    const ids = await mastersNow(locked, running);
    if (api && needsRole(settings)) await enforceGuard(api, ids, locked);
    for (const id of idsOf(running).filter((one) => ids.includes(one)))
      await setProfile(locked.aws, id, masterProfileOf(settings), context.role?.stale ?? []);
    if (makesRole(settings)) return;
    if (stored.own) await removeRole(locked);
    if (api && !needsRole(settings)) await removeGuard(api);
    const role = needsRole(settings) ? { ...stored, own: undefined, madeFor: undefined } : undefined;
    await store.update('cluster', { role });
  });
}

export const mastersRole = step({
  title: "Master's role",
  needs: { ownRole, masters, api },
  review,
  run: (context, { masters, api }) => settle(context, masters, api),
});

/** The same on an emulator, where every step that needs the Kubernetes API is skipped. */
export const roleWithoutMachines = step({
  title: "Master's instance profile",
  needs: { ownRole, masters },
  review: (facts) => (facts.boots ? [] : review(facts)),
  run: (context, { masters }) => (context.boots ? undefined : settle(context, masters, undefined)),
});
