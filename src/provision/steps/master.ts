import { type Instance, required } from '../../aws/index.js';
import { KubeUpError } from '../../base/errors.js';
import { architectureOf } from '../../config/index.js';
import { renderUserData } from '../boot/user-data.js';
import { type Facts, type Finding, step } from '../graph/step.js';
import { launch, type Order, resumeLaunch } from '../launcher.js';
import { masterIn, minionsIn } from '../survey/inventory.js';
import { tagsFor } from '../tags.js';
import { masterAddress, masterInterface } from './master-address.js';
import { routeTable } from './network.js';
import { joinTokenOf, records } from './records.js';

export const MASTER_DISK_GB = 30;

type Seen = Pick<Facts, 'store' | 'inventory' | 'boots'>;

/** A new master would be an empty cluster under the old name, so nothing replaces a lost one. */
function lostMaster({ store, inventory, boots }: Seen): Finding | undefined {
  const remedy =
    'Once your matches have ended, remove what is left with `kube-up down --force`, run `kube-up up`, and apply your fleets again.';
  const alive = masterIn(inventory);
  const id = store.cluster?.master?.id;
  if (id && !alive) {
    return {
      code: 'master-lost',
      subject: id,
      message: `The master ${id} is gone, and the cluster's data with it.`,
      remedy,
    };
  }
  // A minion that has outlived its master and its records may hold matches, and could never join a new one.
  const survivor = alive ?? (boots ? minionsIn(inventory)[0] : undefined);
  if (survivor && (!store.cluster || !store.secrets)) {
    const message = `The SSM parameters with the credentials for the master${alive ? ` ${alive.id}` : ''} are gone.`;
    return { code: 'records-lost', subject: survivor.id, message, remedy };
  }
  return undefined;
}

export function refuseLostMaster(seen: Seen): void {
  const lost = lostMaster(seen);
  if (lost) throw new KubeUpError(lost.message, { remedy: lost.remedy });
}

export const master = step({
  title: 'Master',
  needs: { records, masterInterface, masterAddress, routeTable },
  *review(facts) {
    const lost = lostMaster(facts);
    if (lost) yield lost;
    else if (!masterIn(facts.inventory)) {
      const change = { action: 'create', what: `Master (${facts.settings.masterType})` } as const;
      yield { code: 'master-missing', subject: 'master', message: 'The master has not been launched.', change };
    }
  },
  async run(context, { records, masterInterface, masterAddress }): Promise<Instance> {
    const { settings, catalog } = context;
    const arch = architectureOf(settings.masterType);
    const order: Order = {
      group: undefined,
      details: ({ image }) => ({
        diskGb: Math.max(MASTER_DISK_GB, image.diskGb),
        spot: false,
        terminationProtection: true,
        network: { interfaceId: masterInterface.id },
        keyName: settings.sshKey,
        instanceProfile: settings.instanceProfile,
        tags: tagsFor(settings, 'master'),
        userData: renderUserData({
          ...settings,
          ...records,
          role: 'master',
          arch,
          joinToken: joinTokenOf(context),
          masterPublicIp: masterAddress.publicIp,
          pullsFromEcr: settings.instanceProfile !== undefined,
        }),
      }),
    };
    const alive = masterIn(context.inventory);
    const [resumed] = await resumeLaunch(context, order, alive ? 0 : 1);
    const found = alive ?? resumed;
    if (found) return found;
    const image = await catalog.image(settings, arch);
    return required((await launch(context, order, { count: 1, type: settings.masterType, image }))[0], 'instance');
  },
});
