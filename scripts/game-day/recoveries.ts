// The acts that lose the master, and then its data.
import { counted } from '../../src/base/text.js';
import { FENCE, fenceIn } from '../../src/reports/fence.js';
import type { BackupReport } from '../../src/reports/types.js';
import { ConfigMap } from '../../src/resources/core/index.js';
import { Fleet, GameServer, isReady } from '../../src/resources/index.js';
import { dataDiskOf, destroyMaster, terminateMaster } from '../../test/support/masters.js';
import { type Act, check } from './act.js';
import { rollOut } from './changes.js';
import type { Day } from './day.js';
import { FLEET, versionOf } from './fleet.js';
import { TABLES } from './matchmaker.js';
import { untilAtMin, untilScalerSays } from './unattended.js';

const MOST_BACKUPS = 8;

export const loseMaster: Act = async (day) => {
  const { cluster, master: old } = day;
  const diskOf = async (id: string): Promise<unknown> => (await dataDiskOf(cluster.ec2, id))?.VolumeId;
  const [disk, minions] = [await diskOf(old.id), day.minions().join()];
  await terminateMaster(cluster.ec2, old.id);
  await day.until('the API server to go', async () => !(await day.apiAnswers()));
  await cluster.up();
  const { id } = day.master;
  check(id !== old.id && disk && disk === (await diskOf(id)), `${id} is no new master on the old disk.`);
  await day.newMatch('from the new master');
  await untilAtMin(day);
  check(day.minions().join() === minions, `The minions were ${minions}, and are ${day.minions().join()}.`);
  return `\`up\` gave the disk and the address of ${old.id} to ${id}, and the minions stayed`;
};

/** Takes a backup, and says which servers it must show as Ready: those that did not change meanwhile. */
async function backUp({ cluster, api }: Day): Promise<{ id: string; ready: string[] }> {
  for (let tries = 1; ; tries++) {
    const { items: before } = await api.list(GameServer);
    const { id } = await cluster.json<BackupReport>('backup');
    const after = (await api.list(GameServer)).items.map(({ metadata }) => metadata.resourceVersion);
    const ready = before.filter((server) => isReady(server) && after.includes(server.metadata.resourceVersion));
    if (ready.length > 0) return { id, ready: ready.map(({ metadata }) => metadata.name) };
    check(tries < MOST_BACKUPS, `No server stayed Ready through any of ${tries} backups.`);
  }
}

/** Its matches stay held behind the fence, until `endFence`. */
export const restore: Act = async (day, stakes) => {
  const { cluster, matchmaker } = day;
  const versionInBackup = versionOf((await day.api.get(Fleet, FLEET)).spec.template);
  const backup = await backUp(day);
  const wasReady = await day.holdMatch('that is Ready in the backup', ({ server }) => backup.ready.includes(server));
  const version = await rollOut(day);
  const unknown = await day.holdMatch('that the backup lacks', ({ answer }) => answer?.version === version);

  // Every table is held, so no request is on its way. One whose reply was lost would be given a second server.
  const held = [...stakes, wasReady, unknown];
  check(held.length === TABLES, `${held.length} matches are held, at ${TABLES} tables.`);
  const nodes = day.minions();
  await destroyMaster(cluster.ec2, day.master.id);
  day.fences.push({ nodes, servers: new Set(day.referee.servers), at: Date.now() });
  matchmaker.setTables(held.length + TABLES);
  await cluster.restore(backup.id);

  const { answer } = await day.newMatch('in the restored cluster');
  check(
    answer?.version === versionInBackup,
    `The fleet runs ${answer?.version}, and the backup has ${versionInBackup}.`,
  );
  const isListed = (node: string): boolean => day.nodes.get(node) !== undefined || day.serversOn(node).length > 0;
  await day.until('the old Nodes and their servers to go', () => !nodes.some(isListed));
  await untilAtMin(day);
  for (const match of held) await day.expectAnswered(match);
  return `new minions run the backup's fleet; ${counted(held.length, 'match', 'matches')} play on behind the fence, of which the backup shows ${wasReady.ticket} as Ready and lacks ${unknown.ticket}`;
};

/** The matches go on until nothing else keeps the fenced minions. */
export const endFence: Act = async (day) => {
  const matches = day.fencedMatches();
  const nodes = [...new Set(matches.map(({ node }) => node))];
  await day.until('the agents to count the held matches and no others', async () => {
    const words = fenceIn(await day.api.get(ConfigMap, FENCE));
    const agree = nodes.every((id) => words.get(id)?.matches === matches.filter(({ node }) => node === id).length);
    return agree || matches.some(({ isOn }) => !isOn);
  });
  for (const match of matches) await day.expectAnswered(match);
  day.matchmaker.setTables(TABLES);
  for (const match of matches) match.isHeld = false;
  for (const node of nodes) await untilScalerSays(day, `Terminated ${node}: it was fenced, and its agent says`);
  await untilAtMin(day);
  return `the agents counted just the ${matches.length} held matches, and the scaler terminated each fenced minion after its last`;
};
