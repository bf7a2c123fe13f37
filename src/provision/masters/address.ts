// The master's addresses exist before it does: minions launch with the private one, and its certificate has the public.
import * as cloud from '../../aws/index.js';
import { isMaster, tagsFor } from '../../machines/index.js';
import { resource } from '../graph/step.js';
import { masterGroup } from '../network/security-groups.js';
import { gateway, subnet } from '../network/vpc.js';

export const masterInterface = resource({
  title: "Master's network interface",
  needs: { subnet, masterGroup },
  find: ({ interfaces }) => interfaces.filter(isMaster),
  create: ({ aws, settings }, { subnet, masterGroup }) =>
    cloud.createInterface(aws, { subnetId: subnet.id, groupId: masterGroup.id }, tagsFor(settings, 'master')),
  destroy: (aws, { id }) => cloud.deleteInterface(aws, id),
});

export const masterAddress = resource({
  title: "Master's Elastic IP",
  needs: { masterInterface, gateway },
  find: ({ addresses }) => addresses,
  create: ({ aws, settings }) => cloud.allocateAddress(aws, tagsFor(settings, 'master')),
  *repairs({ inventory }, { id, publicIp, interfaceId }) {
    if (interfaceId && interfaceId === inventory.interfaces.find(isMaster)?.id) return;
    yield {
      code: 'address-detached',
      subject: id,
      message: `The Elastic IP ${publicIp} does not lead to the master.`,
      change: { action: 'change', what: `Give the master its Elastic IP ${publicIp}` },
      apply: ({ aws }, { masterInterface }) => cloud.associateAddress(aws, id, masterInterface.id),
    };
  },
  destroy: cloud.releaseAddress,
});
