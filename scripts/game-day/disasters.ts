// The acts that befall a cluster.
import { MINUTE, SECOND } from '../../src/base/clock.js';
import { formatDuration } from '../../src/base/duration.js';
import type { ContainerStatus } from '../../src/resources/core/index.js';
import { isIdle, isReady } from '../../src/resources/index.js';
import { tellFront } from '../../test/support/tell-front.js';
import { type Act, check, withOneToSpare } from './act.js';
import type { Day } from './day.js';
import type { Match } from './match.js';

const SPOT_NOTICE_MS = 50 * SECOND;
const MASTER_STOPPED_MS = 2 * MINUTE;

/** Kills our program on this machine, and waits until the kubelet has started it again. */
async function killProgramOn(day: Day, machine: string): Promise<void> {
  const container = async (): Promise<ContainerStatus | undefined> =>
    (await day.programsOn(machine))[0]?.status?.containerStatuses?.[0];
  const { containerID = '' } = await day.until('its container', container);
  const id = containerID.replace('containerd://', '');
  await day.cluster.shell(machine, `ctr --namespace k8s.io tasks kill --signal SIGKILL ${id}`);
  await day.until('it to run again', async () => {
    const { state, lastState, containerID: now } = (await container()) ?? {};
    return state?.running && now !== containerID && lastState?.terminated?.exitCode === 137;
  });
}

export const killController: Act = async (day) => {
  await killProgramOn(day, day.master.id);
  return 'it died of SIGKILL, and the next one allocated';
};

export const killAgent: Act = async (day, [match]) => {
  await killProgramOn(day, match.node);
  await day.until("the game's streams to break", () => match.answer?.streamsBroke);
  await day.newMatch('under the next agent', ({ node, answer }) => node === match.node && !answer?.streamsBroke);
  return `it died of SIGKILL, ${match.ticket} lost its streams, and the next one started a game`;
};

export const rebootMaster: Act = async (day) => {
  const { cluster, master } = day;
  await cluster.shell(master.id, 'touch /run/game-day');
  await cluster.ec2.rebootInstances({ InstanceIds: [master.id] });
  await day.until('the API server to go', async () => !(await day.apiAnswers()));
  const start = Date.now();
  const hasBooted = (): Promise<string> => cluster.shell(master.id, 'test ! -e /run/game-day && echo booted');
  await day.until('the master to return from its boot', async () => (await day.apiAnswers()) && hasBooted());
  return `its memory was lost, and the API server was away for ${formatDuration(Date.now() - start)}`;
};

export const stopMaster: Act = async (day, stakes) => {
  const { ec2 } = day.cluster;
  const master = { InstanceIds: [day.master.id] };
  const errands = (): number[] => stakes.map((match) => match.errands?.done ?? 0);
  await ec2.stopInstances(master);
  await day.until('the master to stop', async () => {
    const { Reservations } = await ec2.describeInstances(master);
    return Reservations?.[0]?.Instances?.[0]?.State?.Name === 'stopped';
  });
  const [start, before] = [Date.now(), errands()];
  await day.until('two minutes to pass', () => Date.now() >= start + MASTER_STOPPED_MS);
  const meanwhile = errands().map((count, n) => count - (before[n] ?? 0));
  check(!(await day.apiAnswers()), 'The API server still answers.');
  await day.cluster.up();
  check(!meanwhile.includes(0), 'A game completed no look-up and no call while the master was stopped.');
  return `it was stopped for two minutes, in which the held games completed ${meanwhile.join(' and ')} look-ups and calls, and \`up\` started it`;
};

export const cutOff: Act = async (day, stakes) => {
  const { node } = withOneToSpare(stakes);
  const { privateIp } = day.master;
  const chain = (hook: string, end: string): string =>
    `chain ${hook} { type filter hook ${hook} priority 0; ip ${end} ${privateIp} drop; }`;
  const table = `table ip game-day { ${chain('prerouting', 'saddr')}; ${chain('postrouting', 'daddr')}; }`;
  await day.cluster.shell(node, `nft '${table}'`);
  const start = Date.now();
  try {
    await day.until(`${node} to be NotReady`, () => !day.isOpen(node));
    await day.until('its idle servers to be given up', () => !day.serversOn(node).some(isIdle));
    await day.newMatch('on another minion', (match) => match.node !== node);
  } finally {
    await day.cluster.shell(node, 'nft delete table ip game-day');
  }
  const cutMs = Date.now() - start;
  await day.until(`${node} to be Ready`, () => day.isOpen(node));
  await day.newMatch(`on ${node}`, (match) => match.node === node);
  return `${node} lost the master for ${formatDuration(cutMs)}, went NotReady, returned and took a match`;
};

export const terminate: Act = async (day, stakes) => {
  // Not the one that was cut off.
  const match = stakes[1] ?? withOneToSpare(stakes);
  const { node } = match;
  day.destructions.push({ node, how: 'terminated', at: Date.now() });
  await day.cluster.ec2.terminateInstances({ InstanceIds: [node] });
  await day.until(`${match.ticket} to be lost`, () => match.lostBecause);
  await day.until(`${node} to offer no server`, () => !day.isOpen(node) && !day.serversOn(node).some(isReady));
  return `${node} went, and took ${match.ticket} with it`;
};

/** Returns once the notice has reached the match's game and its Node. */
export async function giveSpotNotice(day: Day, match: Match, noticeMs: number): Promise<void> {
  const { node } = match;
  await tellFront(day.cluster.report.endpoint, 'POST', 'interruptions', { instanceId: node, noticeMs });
  await day.until('the game to be warned', () => match.answer?.warned);
  await day.until(`${node} to be cordoned`, () => day.nodes.get(node)?.spec?.unschedulable);
}

export const spotNotice: Act = async (day, stakes) => {
  const match = withOneToSpare(stakes);
  const { node } = match;
  day.destructions.push({ node, how: 'taken back after its spot notice', at: Date.now() + SPOT_NOTICE_MS });
  await giveSpotNotice(day, match, SPOT_NOTICE_MS);
  // A reply that was on its way at the cordon has arrived by the time of the next.
  await day.newMatch('on another minion', (other) => other.node !== node);
  const known = day.matchmaker.matches.length;
  await day.until(`${match.ticket} to be lost`, () => match.lostBecause);
  const late = day.matchmaker.matches.slice(known).find((other) => other.node === node);
  check(!late, `${late?.ticket} was sent to ${node} after its cordon.`);
  return `${node} was cordoned and its games were warned; ${match.ticket} ignored that, and was lost`;
};
