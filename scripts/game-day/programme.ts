import { formatDuration } from '../../src/base/duration.js';
import { isReady } from '../../src/resources/index.js';
import { type Act, check } from './act.js';
import { grow, rollout, shrink, upgrade } from './changes.js';
import type { Day } from './day.js';
import { cutOff, killAgent, killController, rebootMaster, spotNotice, stopMaster, terminate } from './disasters.js';
import { REPLICAS } from './fleet.js';
import { type Mode, switchTo } from './modes.js';
import { endFence, loseMaster, restore } from './recoveries.js';
import { replace, upgradeKubernetes } from './renewals.js';
import { healDeadMinion, healSpotNotice, wave } from './unattended.js';

export interface Entry {
  readonly name: string;
  readonly act: Act;
  readonly mode: Mode;
}

const inMode = (mode: Mode, acts: Record<string, Act>): Entry[] =>
  Object.entries(acts).map(([name, act]) => ({ name, act, mode }));

/** In the day's order. The `up` of `upgrade` also replaces the terminated minion. */
const ACTS = [
  ...inMode('scaler-on', {
    wave,
    'heal-dead-minion': healDeadMinion,
    'heal-spot-notice': healSpotNotice,
    'lose-master': loseMaster,
    restore,
    'upgrade-kubernetes': upgradeKubernetes,
  }),
  ...inMode('scaler-off', {
    grow,
    shrink,
    rollout,
    replace,
    'kill-controller': killController,
    'kill-agent': killAgent,
    'reboot-master': rebootMaster,
    'stop-master': stopMaster,
    'cut-off': cutOff,
    terminate,
    upgrade,
    'spot-notice': spotNotice,
  }),
];

function actNamed(name: string): Entry {
  const entry = ACTS.find((one) => one.name === name);
  check(entry, `There is no act ${name}. Choose from: ${ACTS.map((one) => one.name).join(', ')}.`);
  return entry;
}

/** The named acts, or all, and those that must come between. Only an upgrade of Kubernetes runs beside fenced minions. */
export function programmeOf(names: readonly string[]): Entry[] {
  const chosen = names.length > 0 ? names.map(actNamed) : ACTS;
  let isFenced = false;
  return chosen.flatMap((entry, n) => {
    const next = chosen[n + 1];
    const entries = [entry];
    isFenced ||= entry.act === restore;
    if (isFenced && next?.act !== upgradeKubernetes) {
      entries.push(...inMode(entry.mode, { 'end-fence': endFence }));
      isFenced = false;
    }
    if (next && next.mode !== entry.mode) entries.push(...inMode(next.mode, { [next.mode]: switchTo(next.mode) }));
    return entries;
  });
}

/** An act passes once the matches that it held are still being played, and a new one has begun. */
export async function perform(day: Day, { name, act }: Entry): Promise<void> {
  const start = Date.now();
  const [first, ...others] = await Promise.all(day.minions().map((node) => day.holdMatchOn(node)));
  check(first, 'No minion takes matches.');

  const proof = await act(day, [first, ...others]);
  await day.newMatch('after the act');
  for (const match of day.fencedMatches()) await day.expectAnswered(match);
  for (const match of [first, ...others].filter(({ node }) => !day.isFenced(node))) {
    if (match.isHeld && !day.isDestroyed(match.node)) await day.expectAlive(match);
    match.isHeld = false;
  }
  console.log(`${name} (${formatDuration(Date.now() - start)}): ${proof}`);
}

/** Once the last match has ended, no server may be left Allocated, starting or ending on a machine that runs. */
export async function windDown(day: Day): Promise<void> {
  day.matchmaker.setTables(0);
  await day.until('the last match to end', () => day.matchmaker.isDone);
  await day.until('every server to be Ready', () => {
    const servers = [...day.servers.values()];
    const isSettled = servers.every((server) => isReady(server) || day.isDestroyed(server.status.nodeName));
    return isSettled && servers.length >= REPLICAS;
  });
}
