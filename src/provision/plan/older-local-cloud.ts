// The first release's local cloud goes on running its own code, which has no data disks, no roles and no S3.
import { UsageError } from '../../base/errors.js';
import { type ClusterSettings, hasScaler, masterCountOf } from '../../config/index.js';

interface Wish {
  readonly command: string;
  readonly isNew: boolean;
  readonly settings: ClusterSettings;
  readonly retiring?: readonly string[];
}

function whatIsBeyondIt({ command, isNew, settings, retiring = [] }: Wish): string | undefined {
  if (isNew) return 'run a new cluster';
  if (command === 'replace') return 'renew machines';
  if (retiring.length > 0 || masterCountOf(settings) > 1) return 'run another master';
  if (hasScaler(settings)) return 'run the scaler';
  return settings.backups ? 'store backups' : undefined;
}

export function refuseBeyondOlderCloud(wish: Wish): void {
  const what = whatIsBeyondIt(wish);
  if (!what) return;
  throw new UsageError(`An older kube-up started this local cloud, which cannot ${what}.`, {
    remedy: 'Remove it with `kube-up down`, and start it again.',
  });
}
