// The acts that replace every minion.
import { BOOT_VERSIONS, minorOf } from '../../src/machines/index.js';
import { type Act, check, type Stakes } from './act.js';
import { COMMAND_MS } from './cluster.js';
import type { Day } from './day.js';

/** Runs the command until only the held matches keep the old minions, and then lets those end. */
async function renewUnder(day: Day, stakes: Stakes, words: readonly string[]): Promise<string> {
  const old = day.minions();
  const command = day.cluster.run([...words, '--yes']);
  for (const match of stakes) {
    const isLast = (): boolean => day.drainsFor('outdated', match);
    await Promise.race([command, day.until(`${match.node} to hold only ${match.ticket}`, isLast, COMMAND_MS)]);
  }
  for (const match of stakes) await day.expectAlive(match);
  for (const match of stakes) match.isHeld = false;
  await command;
  await day.until('the old Nodes to go', () => day.minions().every((node) => !old.includes(node)));
  check(day.minions().length === old.length, `There are ${day.minions().length} minions, not ${old.length}.`);
  return 'each old minion waited for its own match, and all were replaced';
}

export const replace: Act = async (day, stakes) => {
  await day.cluster.up('--instance-type', 't3.large');
  return renewUnder(day, stakes, ['replace']);
};

export const upgradeKubernetes: Act = async (day, stakes) => {
  const proof = await renewUnder(day, stakes, ['upgrade']);
  const versions = new Set([...day.nodes.values()].map(({ status }) => status?.nodeInfo?.kubeletVersion ?? ''));
  const [version = ''] = versions;
  check(
    versions.size === 1 && minorOf(version) === minorOf(BOOT_VERSIONS.kubernetes),
    `The nodes run ${[...versions].join()}.`,
  );
  return `${proof}, and every node runs ${version}`;
};
