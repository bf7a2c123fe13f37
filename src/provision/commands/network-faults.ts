// What AWS says of the rules and routes that `check` depends on.
import { parsePortRange } from '../../base/port-range.js';
import { hasRole, type Role } from '../../machines/index.js';
import type { NodeReport } from '../../reports/types.js';
import { reportOn } from '../cluster-report.js';
import { compareRules, describeRule, isGameRule, wantedRules } from '../network/rules.js';
import type { CommandOptions } from '../options.js';
import { withSession } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import { takeSurvey } from '../survey/survey.js';

/** Drift that would break a link. */
export interface NetworkFault {
  /** As in `status`. */
  readonly code: string;
  readonly message: string;
  /** The default game ports of one protocol, or the traffic between pods. */
  readonly breaks: 'udp' | 'tcp' | 'pods';
  readonly nodes: readonly string[];
}

export interface NetworkSurvey {
  readonly machines: readonly Pick<NodeReport, 'id' | 'role' | 'state' | 'publicIp'>[];
  readonly faults: readonly NetworkFault[];
}

const WIRING = ['route-missing', 'route-wrong', 'source-dest-check'];

export function surveyNetwork(options: CommandOptions): Promise<NetworkSurvey> {
  return withSession(options, async (session) => {
    const survey = await takeSurvey(session);
    const { nodes: machines, problems } = await reportOn(session, survey, { writes: false });
    const settings = storedSettingsOf(session, survey.store);
    const ports = parsePortRange(settings.portRange);

    const ofRules = (role: Role): NetworkFault[] => {
      const group = survey.inventory.securityGroups.find((found) => hasRole(role, found));
      if (!group) return [];
      const nodes = machines.filter((machine) => machine.role === role).map(({ id }) => id);
      return compareRules(wantedRules(role, settings), group.rules, []).add.flatMap((rule) => {
        const isForGames = isGameRule(rule) && rule.from === ports.min;
        if (!isForGames && rule.cidr !== settings.podCidr) return [];
        const message = `The ${role} security group ${group.id} does not allow ${describeRule(rule)}.`;
        return { code: 'rule-missing', message, nodes, breaks: isForGames ? (rule.protocol as 'udp' | 'tcp') : 'pods' };
      });
    };
    const ofWiring = problems
      .filter(({ code }) => WIRING.includes(code))
      .map(({ code, message, subject }): NetworkFault => ({ code, message, breaks: 'pods', nodes: [subject] }));
    return { machines, faults: [...ofWiring, ...ofRules('minion'), ...ofRules('master')] };
  });
}
