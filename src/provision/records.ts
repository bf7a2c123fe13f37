import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { tagParameter } from '../aws/index.js';
import { clusterSettingsOf, hasScaler, type Settings } from '../config/index.js';
import type { InstallSettings } from '../install/index.js';
import {
  BOOT_VERSIONS,
  type LaunchSite,
  minionsOf,
  type Renewal,
  renewalOf,
  type Seen,
  tagsFor,
} from '../machines/index.js';
import { launchRecordOf, storedInputsOf } from '../records/launches.js';
import { type Facts, type Finding, step } from './graph/step.js';
import { createClientAuthority } from './masters/access.js';
import type { Shape } from './network/layout.js';
import { changesOfSettings } from './plan/settings-changes.js';
import { hasWholeNetwork } from './survey/lag.js';
import {
  BORROWING_FORMAT,
  type ClusterRecord,
  PING_FORMAT,
  RECOVERY_FORMAT,
  SCALING_FORMAT,
} from '../records/schemas.js';
import { pathOfCluster, type Store } from '../records/store.js';

/** A cluster keeps its versions, and the settings that only a later release knows. */
export function wantedRecord({
  store: { cluster },
  settings,
  layout,
  firstVersions = BOOT_VERSIONS,
}: Pick<Facts, 'store' | 'settings' | 'firstVersions'> & Pick<Shape, 'layout'>): ClusterRecord {
  const format = Math.max(
    hasScaler(settings) ? SCALING_FORMAT : 0,
    (layout ?? cluster?.layout) || settings.backups ? RECOVERY_FORMAT : 0,
    settings.vpc ? BORROWING_FORMAT : 0,
    settings.ping ? PING_FORMAT : 0,
  );
  return {
    ...(cluster ?? { versions: firstVersions, madeWith: firstVersions.kubernetes }),
    ...(layout && { layout }),
    ...(format > (cluster?.format ?? 0) && { format }),
    settings: { ...cluster?.settings, ...clusterSettingsOf(settings) },
  };
}

function review(facts: Facts): Finding[] {
  const { store, settings } = facts;
  const subject = pathOfCluster(settings.name);
  if (!store.cluster || !store.secrets) {
    const version = facts.firstVersions ? `, for Kubernetes ${facts.firstVersions.kubernetes.slice(1)}` : '';
    const change = { action: 'create', what: `SSM parameters under ${subject}${version}` } as const;
    return [{ code: 'records-missing', subject, message: `The SSM parameters under ${subject} are missing.`, change }];
  }
  return changesOfSettings(store.cluster.settings, wantedRecord(facts).settings).map((what) => ({
    code: 'settings-differ',
    subject,
    message: `Not stored yet: ${what}.`,
    change: { action: 'change', what },
  }));
}

/** The scaler leaves a finished renewal stored, and new settings would make minions due for it again. */
function revivesRenewal({ store, settings, machines }: Facts): boolean {
  const stored = store.cluster?.settings;
  if (!stored || changesOfSettings(stored, clusterSettingsOf(settings)).length === 0) return false;
  return storedRenewal(store, { ...settings, ...stored }, machines)?.due.size === 0;
}

/** Comes first, so that whatever is made can be found and finished by the next command. */
export const records = step({
  title: 'Records in SSM',
  needs: {},
  review,
  async run(context) {
    const { aws, store, settings, clock, inventory, resize, retiring, catalog, stores } = context;
    const tags = tagsFor(settings);
    if (store.cluster && !isDeepStrictEqual(store.cluster.settings.tags, settings.tags)) {
      for (const name of store.names) await tagParameter(aws, name, tags);
    }
    const images = await catalog.pins({ settings, images: stores?.images ?? store.cluster?.images });
    // Once the new type is stored, nothing else says which masters it replaces. A `replace` that is refused leaves no trace.
    const isNewType = retiring.length > 0 && store.cluster?.settings.masterType !== settings.masterType;
    const cluster = {
      ...wantedRecord(context),
      ...(revivesRenewal(context) && { renewal: undefined }),
      ...stores,
      images,
      resize,
      ...(isNewType && { retiring: [...retiring] }),
    };
    await store.save('cluster', cluster, tags);

    const secrets = store.secrets ?? { clientAuthority: await createClientAuthority(settings.name, clock) };
    await store.save('secrets', { ...secrets, ...(store.secrets?.clusterCaCert && { joinToken: undefined }) }, tags);

    const networkAt = hasWholeNetwork(inventory, cluster) ? store.recent.networkAt : clock.now();
    await store.save('recent', { ...store.recent, networkAt }, tags);
    return { clientCaCert: secrets.clientAuthority.cert };
  },
});

/** What a launch needs of the records. The operators' key stays behind. */
export const launchSiteOf = (store: Store, settings: Settings): Omit<LaunchSite, 'aws'> => ({
  ...storedInputsOf(store.cluster, settings),
  ...launchRecordOf(store),
  joinKey: createHash('sha256').update(`join tokens ${store.secrets?.clientAuthority.key}`).digest('hex'),
  clusterCaCert: store.secrets?.clusterCaCert,
});

/** What the renewal in the records, if there is one, means for these machines. */
export function storedRenewal(store: Store, settings: Settings, seen: Seen): Renewal | undefined {
  const renewal = store.cluster?.renewal;
  return renewal && renewalOf(minionsOf(seen), launchSiteOf(store, settings), renewal);
}

/** Only a cluster whose record has that format can have a scaler to remove. */
export function installSettingsOf(store: Store, settings: Settings): InstallSettings {
  const cluster = { name: settings.name, region: settings.region ?? '', folder: store.folder };
  const backup = settings.backups ? cluster : store.cluster?.backups && ('removed' as const);
  const common = { ...settings, backup, kubernetes: store.cluster?.versions.kubernetes };
  if (!hasScaler(settings))
    return { ...common, scaler: (store.cluster?.format ?? 0) >= SCALING_FORMAT ? 'removed' : undefined };
  const { joinKey, clusterCaCert } = launchSiteOf(store, settings);
  return { ...common, scaler: { ...cluster, joinKey, clusterCaCert } };
}
