import { isDeepStrictEqual } from 'node:util';
import { tagParameter } from '../../aws/index.js';
import { clusterSettingsOf } from '../../config/index.js';
import { newJoinToken } from '../boot/join-token.js';
import { BOOT_VERSIONS } from '../boot/versions.js';
import { createClientAuthority } from '../cluster/access.js';
import { type Facts, type Finding, step } from '../graph/step.js';
import { changesOfSettings } from '../settings-changes.js';
import { shortagesOf } from '../sizes.js';
import type { ClusterRecord, Records } from '../store/records.js';
import { pathOfCluster } from '../store/store.js';
import { masterIn } from '../survey/inventory.js';
import { hasWholeNetwork } from '../survey/lag.js';
import { tagsFor } from '../tags.js';

/** A cluster keeps the versions that it was made with, and the settings that only a later release knows. */
export function wantedRecord({ store: { cluster }, settings }: Pick<Facts, 'store' | 'settings'>): ClusterRecord {
  return { versions: BOOT_VERSIONS, ...cluster, settings: { ...cluster?.settings, ...clusterSettingsOf(settings) } };
}

const willLaunch = (facts: Facts): boolean =>
  !masterIn(facts.inventory) || shortagesOf(facts, facts.settings).some(({ launch }) => launch > 0);

function review(facts: Facts): Finding[] {
  const { store, settings } = facts;
  const subject = pathOfCluster(settings.name);
  if (!store.cluster || !store.secrets) {
    const change = { action: 'create', what: `SSM parameters under ${subject}` } as const;
    return [{ code: 'records-missing', subject, message: `The SSM parameters under ${subject} are missing.`, change }];
  }
  return changesOfSettings(store.cluster.settings, wantedRecord(facts).settings).map((what) => ({
    code: 'settings-differ',
    subject,
    message: `Not stored yet: ${what}.`,
    change: { action: 'change', what },
  }));
}

/** Comes first, so that whatever is made can be found and finished by the next command. */
export const records = step({
  title: 'Records in SSM',
  needs: {},
  review,
  async run(context) {
    const { aws, store, settings, clock, inventory, resize } = context;
    const tags = tagsFor(settings);
    if (store.cluster && !isDeepStrictEqual(store.cluster.settings.tags, settings.tags)) {
      for (const name of store.names) await tagParameter(aws, name, tags);
    }
    const cluster = { ...wantedRecord(context), resize };
    await store.save('cluster', cluster, tags);

    const secrets: Records['secrets'] = store.secrets ?? {
      clientAuthority: await createClientAuthority(settings.name, clock),
    };
    const joinToken = secrets.joinToken ?? (willLaunch(context) ? newJoinToken() : undefined);
    await store.save('secrets', { ...secrets, joinToken }, tags);

    const networkAt = hasWholeNetwork(inventory) ? store.recent.networkAt : clock.now();
    await store.save('recent', { ...store.recent, networkAt }, tags);
    return { versions: cluster.versions, clientCaCert: secrets.clientAuthority.cert };
  },
});

/** The token for this command's launches. */
export function joinTokenOf({ store }: Facts): string {
  if (!store.secrets?.joinToken) throw new Error('A launch began before its join token was stored');
  return store.secrets.joinToken;
}
