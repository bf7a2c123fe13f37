// A former game range closes last: until the new controller serves, the old one gives out its ports.
import { removeRules, type Rule, type SecurityGroup } from '../../aws/index.js';
import { done, notYet } from '../../base/wait.js';
import type { Settings } from '../../config/index.js';
import { isInstalled } from '../../install/index.js';
import { GameServer, hasEnded, isChosenPort, isIdle, isReplaceable } from '../../resources/index.js';
import { waitOnCluster } from '../cluster/waiting.js';
import { step } from '../graph/step.js';
import { RETURN_MS, waitingOf } from '../patience.js';
import { compareRules, describeRule, isGameRule, wantedRules } from '../rules.js';
import { hasRole } from '../tags.js';
import { serving } from './deploy.js';
import { kubernetesApi as api } from './kubernetes-api.js';
import { minionGroup } from './security-groups.js';

/** The former game ranges that none of these servers uses. */
function closable(settings: Settings, { rules }: SecurityGroup, servers: readonly GameServer[]): Rule[] {
  const ports = servers.flatMap(({ spec }) => spec.ports?.flatMap(({ hostPort }) => hostPort ?? []) ?? []);
  return compareRules(wantedRules('minion', settings), rules, ports).remove.filter(isGameRule);
}

/** The controller replaces an idle server whose ports it chose, and leaves every other. */
const keepsItsPorts = (server: GameServer): boolean =>
  !hasEnded(server) && !(isIdle(server) && isReplaceable(server) && server.spec.ports?.every(isChosenPort));

export const formerPortsClosed = step({
  title: 'Former game ports closed',
  needs: { api, serving, minionGroup },
  *review({ settings, inventory, cluster }) {
    const group = inventory.securityGroups.find((found) => hasRole('minion', found));
    if (!group || !cluster) return;
    const rules = closable(settings, group, cluster.servers.filter(keepsItsPorts)).map(describeRule).join(', ');
    if (!rules) return;
    yield {
      code: 'rule-outdated',
      subject: group.id,
      message: `The minion security group ${group.id} still allows ${rules}.`,
      change: { action: 'change', what: `Minions' security group: stop allowing ${rules}` },
    };
  },
  async run(context, { api, minionGroup: group }) {
    const { aws, settings } = context;
    if (closable(settings, group, []).length === 0) return;
    const rules = await waitOnCluster(
      'idle servers to leave the former ports',
      waitingOf(context, RETURN_MS),
      async () => {
        // `grow` installs nothing, so it can meet the controller of an `up` that was stopped.
        if (!(await isInstalled(api, settings))) return done([]);
        const live = (await api.list(GameServer)).items.filter((server) => !hasEnded(server));
        const [now, soon] = [live, live.filter(keepsItsPorts)].map((servers) => closable(settings, group, servers));
        return now && now.length === soon?.length ? done(now) : notYet('they are being replaced');
      },
    );
    if (rules.length > 0) await removeRules(aws, group.id, rules);
  },
});
