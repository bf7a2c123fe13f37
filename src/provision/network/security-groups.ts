import * as cloud from '../../aws/index.js';
import { isMaster, type Role, tagsFor } from '../../machines/index.js';
import { resource } from '../graph/resource.js';
import type { Step } from '../graph/step.js';
import { compareRules, describeRule, wantedRules } from './rules.js';
import { vpc } from './vpc.js';

const securityGroup = (
  role: Role,
  title: string,
  isOwn: (group: cloud.SecurityGroup) => boolean,
): Step<cloud.SecurityGroup> =>
  resource({
    title,
    needs: { vpc },
    find: ({ securityGroups }) => securityGroups.filter(isOwn),
    describe: ({ settings }) => {
      const fromOutside = wantedRules(role, settings).filter(
        ({ protocol }) => protocol === 'tcp' || protocol === 'udp',
      );
      return `(${fromOutside.map(describeRule).join(', ')})`;
    },
    create: ({ aws, settings }, { vpc }) =>
      cloud.createSecurityGroup(
        aws,
        { vpcId: vpc.id, name: `kube-up-${settings.name}-${role}`, description: `kube-up ${role}` },
        tagsFor(settings, role),
      ),
    *repairs(facts, { id, rules }) {
      // Where games run, a former game range is closed by a later step.
      const wanted = wantedRules(role, facts.settings, facts.store.links.incoming);
      const { add, remove } = compareRules(wanted, rules, facts.boots ? undefined : []);
      const [adding, removing] = [add, remove].map((some) => some.map(describeRule).join(', '));
      if (adding) {
        yield {
          code: 'rule-missing',
          subject: id,
          message: `The ${role} security group ${id} does not allow ${adding}.`,
          change: { action: 'change', what: `${title}: allow ${adding}` },
          apply: ({ aws }) => cloud.addRules(aws, id, add),
        };
      }
      if (removing) {
        yield {
          code: 'rule-outdated',
          subject: id,
          message: `The ${role} security group ${id} still allows ${removing}.`,
          change: { action: 'change', what: `${title}: stop allowing ${removing}` },
          apply: ({ aws }) => cloud.removeRules(aws, id, remove),
        };
      }
    },
    destroy: (aws, group) => cloud.deleteSecurityGroup(aws, group),
  });

export const masterGroup = securityGroup('master', "Master's security group", isMaster);
// `down` must find a group whose role tag was taken off, too.
export const minionGroup = securityGroup('minion', "Minions' security group", (group) => !isMaster(group));
