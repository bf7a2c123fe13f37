import {
  type Aws,
  deleteInterface,
  deleteVolume,
  type Instance,
  isOutOfCapacity,
  type Volume,
} from '../../aws/index.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import type { NodeGroup } from '../../config/index.js';
import { renderUserData } from '../boot/user-data.js';
import { takeBack } from '../cluster/drain.js';
import { type Context, type Facts, type Finding, type Inputs, step } from '../graph/step.js';
import { launchWithinQuota, type Order, resumeLaunch } from '../launcher.js';
import { zoneOf } from '../preflight.js';
import { headcount, type Shortage, shortageOf, shortagesOf } from '../sizes.js';
import { type Inventory, minionsIn } from '../survey/inventory.js';
import { isMaster, tagsFor } from '../tags.js';
import { masterInterface } from './master-address.js';
import { master } from './master.js';
import { subnet } from './network.js';
import { joinTokenOf, records } from './records.js';
import { minionGroup } from './security-groups.js';

// They launch straight after the master and boot beside it. Without a master they would only cost money.
const needs = { records, subnet, minionGroup, masterInterface, master };

function* reviewGroup(facts: Facts, group: NodeGroup): Generator<Finding> {
  const { name, size, instanceTypes, spot } = group;
  const { staying, draining } = headcount(facts, name);
  const shortage = shortageOf(facts, group);
  const has = `The group ${name} has ${counted(staying.length, 'minion')} and should have ${size}.`;
  const short = { code: 'minions-missing', subject: name, message: has };
  if (shortage.launch > 0) {
    const kind = `${instanceTypes.join(' or ')}${spot ? ', spot' : ''}`;
    yield {
      ...short,
      change: { action: 'create', what: `${counted(shortage.launch, 'minion')} in the group ${name} (${kind})` },
    };
  }
  for (const { id } of draining) {
    const drain = { code: 'node-draining', subject: id, message: `${id} is draining, and has not been removed yet.` };
    yield shortage.takeBack.some((minion) => minion.id === id)
      ? { ...drain, change: { action: 'change', what: `Take back ${id}, which is draining` } }
      : { ...drain, tolerated: true, remedy: 'Finish with `kube-up shrink`, or take it back with `kube-up grow`.' };
  }
  if (staying.length > size) {
    const remedy = `Run \`kube-up shrink --to ${size} --group ${name}\`, or keep them with \`kube-up grow --to ${staying.length} --group ${name}\`.`;
    yield { code: 'minions-extra', subject: name, message: has, tolerated: true, remedy };
  }
}

function orderFor(context: Context, group: NodeGroup, inputs: Inputs<typeof needs>): Order {
  const { settings, store } = context;
  return {
    group: group.name,
    details: ({ pinsClusterCa }) => ({
      diskGb: group.diskGb,
      spot: group.spot,
      terminationProtection: false,
      network: { subnetId: inputs.subnet.id, groupId: inputs.minionGroup.id },
      keyName: settings.sshKey,
      instanceProfile: settings.instanceProfile,
      tags: tagsFor(settings, 'minion', group.name),
      userData: renderUserData({
        ...settings,
        role: 'minion',
        versions: inputs.records.versions,
        arch: group.arch,
        joinToken: joinTokenOf(context),
        masterPrivateIp: inputs.masterInterface.privateIp,
        clusterCaCert: pinsClusterCa ? store.secrets?.clusterCaCert : undefined,
        pullsFromEcr: settings.instanceProfile !== undefined,
      }),
    }),
  };
}

/** Takes each type for as long as it gives instances, then the next. What did launch is kept and wired. */
async function fill(context: Context, { group, launch: wanted }: Shortage, order: Order): Promise<Instance[]> {
  const { settings, catalog } = context;
  const launched = await resumeLaunch(context, order, wanted);
  if (launched.length >= wanted) return launched;
  const image = await catalog.image(settings, group.arch);
  const sold = (await catalog.offerings(settings)).get(zoneOf(settings));
  const types = group.instanceTypes.filter((type) => sold?.has(type));
  let cause: unknown;
  for (const type of types) {
    try {
      while (launched.length < wanted) {
        context.update(`launching ${wanted - launched.length} × ${type}`);
        const more = await launchWithinQuota(context, order, { count: wanted - launched.length, type, image });
        if (more.length === 0) break;
        launched.push(...more);
      }
    } catch (error) {
      if (!isOutOfCapacity(error)) throw error;
      cause = error;
    }
  }
  if (launched.length < wanted) {
    const outcome = `${launched.length} of ${counted(wanted, 'minion')} launched in the group ${group.name}`;
    context.setbacks.push(
      new KubeUpError(`Only ${outcome} (${types.join(', ')} in ${settings.zone}). ${messageOf(cause)}`, {
        cause,
        remedy: cause instanceof KubeUpError ? cause.remedy : undefined,
      }),
    );
  }
  return launched;
}

/** Once the instances have gone, a disk that is in use is still detaching, or is on someone else's machine. */
function strayVolumes({ volumes, instances }: Inventory): Volume[] {
  const hasMachines = instances.some(({ state }) => state !== 'terminated');
  return volumes.filter(({ state }) => !state.startsWith('delet') && !(hasMachines && state === 'in-use'));
}

export const minions = step({
  title: 'Minions',
  needs,
  review: (facts) => facts.settings.groups.flatMap((group) => [...reviewGroup(facts, group)]),
  async run(context, inputs) {
    const all = minionsIn(context.inventory);
    for (const shortage of shortagesOf(context, context.settings)) {
      for (const { id } of shortage.takeBack) if (context.cluster) await takeBack(context.cluster.client, id);
      all.push(...(await fill(context, shortage, orderFor(context, shortage.group, inputs))));
    }
    return all;
  },
  // A disk or an interface goes with its instance, unless someone has changed that.
  holds: (inventory) => [
    ...strayVolumes(inventory).map(({ id }) => ({
      what: `Volume ${id}`,
      destroy: (aws: Aws) => deleteVolume(aws, id),
    })),
    ...inventory.interfaces
      .filter((found) => !isMaster(found) && !found.goesWithInstance)
      .map(({ id }) => ({ what: `Network interface ${id}`, destroy: (aws: Aws) => deleteInterface(aws, id) })),
  ],
});
