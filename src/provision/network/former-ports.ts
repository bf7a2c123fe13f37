// A former game range closes last: until the new controller serves, the old one gives out its ports.
import { removeRules, type Rule, type SecurityGroup } from '../../aws/index.js';
import { done, notYet } from '../../base/wait.js';
import type { Settings } from '../../config/index.js';
import { isInstalled } from '../../install/index.js';
import { waitOnCluster } from '../../kube/index.js';
import { isMinion } from '../../machines/index.js';
import { GameServer, hasEnded, isChosenPort, isIdle, isReplaceable } from '../../resources/index.js';
import { step } from '../graph/step.js';
import { kubernetesApi as api } from '../masters/api.js';
import { serving } from '../masters/deploy.js';
import { storedSettingsOf } from '../survey/facts.js';
import { compareRules, describeRule, isGameRule, wantedRules } from './rules.js';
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
    const group = inventory.securityGroups.find(isMinion);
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
    const { settings } = context;
    if (closable(settings, group, []).length === 0) return;
    const liveServers = async (): Promise<GameServer[]> =>
      (await api.list(GameServer)).items.filter((one) => !hasEnded(one));
    // `grow` installs nothing, so it can meet the controller of an `up` that was stopped.
    if (!(await isInstalled(api, settings))) return;
    const isNeeded = await waitOnCluster('idle servers to leave the former ports', context, async () => {
      const live = await liveServers();
      const now = closable(settings, group, live).length;
      const soon = closable(settings, group, live.filter(keepsItsPorts)).length;
      return now === soon ? done(now !== 0) : notYet('they are being replaced');
    });
    if (!isNeeded) return;
    await context.relock(context, async (locked, store) => {
      // Another `up` may have stored later settings.
      const stored = storedSettingsOf(locked, store);
      const rules = (await isInstalled(api, stored)) ? closable(stored, group, await liveServers()) : [];
      if (rules.length > 0) await removeRules(locked.aws, group.id, rules);
    });
  },
});
