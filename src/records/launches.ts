// What the records say about a launch. A command and the scaler must agree, or neither could repeat the other's.
import type { Settings } from '../config/index.js';
import { BOOT_VERSIONS, type LaunchSite, type StoredInputs } from '../machines/index.js';
import type { ClusterRecord } from './schemas.js';
import type { Store } from './store.js';

export const storedInputsOf = (record: ClusterRecord | undefined, settings: Settings): StoredInputs => ({
  settings,
  versions: record?.versions ?? BOOT_VERSIONS,
  images: record?.images,
  masterAddresses: record?.layout?.addresses,
});

export const launchRecordOf = (store: Store): Pick<LaunchSite, 'launches' | 'saveLaunches'> => ({
  launches: () => store.recent.launches,
  saveLaunches: (launches) => store.update('recent', { launches }),
});
