// Where the graph hands over to the planner.
import { type Aws, deleteInterface, deleteVolume, type Volume } from '../../aws/index.js';
import { counted } from '../../base/text.js';
import { isMaster, terminateAll } from '../../machines/index.js';
import { inputFor } from '../graph/resource.js';
import { step } from '../graph/step.js';
import { masterAddresses, masterInterfaces } from '../masters/address.js';
import { kubernetesApi as api } from '../masters/api.js';
import { masters } from '../masters/instance.js';
import { isDataDisk } from '../masters/slots.js';
import { routeTable } from '../network/route-table.js';
import { minionGroup } from '../network/security-groups.js';
import { subnets } from '../network/subnets.js';
import type { Inventory } from '../survey/inventory.js';
import { reviewMachines } from './findings.js';
import { MINIONS_READY_LINE } from './progress.js';
import { MachineLoop } from './settle.js';

export const describeInstances = (count: number): string =>
  `${counted(count, 'instance')} with ${count === 1 ? 'its disk' : 'their disks'}`;

/** Once the instances have gone, a disk that is in use is still detaching, or is on someone else's machine. */
function strayVolumes({ volumes, instances }: Inventory): Volume[] {
  const hasMachines = instances.some(({ state }) => state !== 'terminated');
  const others = volumes.filter((volume) => !isDataDisk(volume));
  return others.filter(({ state }) => !state.startsWith('delet') && !(hasMachines && state === 'in-use'));
}

/** The first round, under the lock. Minions launch straight after the master, and boot beside it. */
export const minions = step({
  title: 'Minions',
  needs: { subnets, routeTable, minionGroup, masterInterfaces, masterAddresses, masters },
  review: reviewMachines,
  async run(context, { subnets, routeTable, minionGroup, masterInterfaces, masterAddresses, masters }) {
    const { catalog, bystanders, needsDeploy } = context;
    const masterPrivateIp = inputFor(masterInterfaces, 0).privateIp;
    const launching = catalog.launchingInto({ subnets, groupId: minionGroup.id, masterPrivateIp });
    const wanted = {
      masterPublicIps: masterAddresses.map(({ publicIp }) => publicIp),
      excusesSilence: context.wanted.excusesSilence,
    };
    const goal = { wants: () => wanted, bystanders, awaitsNewAgents: needsDeploy };
    const loop = new MachineLoop(context, context, { routeTableId: routeTable.id, launching }, goal);
    loop.looks.expect(masters);
    await loop.act(context, context.store);
    return loop;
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

/** Lets the rounds go on from wired to ready. */
export const minionsReady = step({
  title: MINIONS_READY_LINE,
  needs: { minions, api },
  run: (_, { minions, api }) => void (minions.looks.api ??= api),
});

/** Every later round. */
export const settled = step({
  title: 'Machines',
  needs: { minions },
  quiet: true,
  run: (context, { minions }) => minions.settle(context, context.relock),
  holds({ instances }) {
    const left = instances.filter(({ state }) => state !== 'terminated');
    return left.length > 0 ? [{ what: describeInstances(left.length), destroy: (aws) => terminateAll(aws, left) }] : [];
  },
});
