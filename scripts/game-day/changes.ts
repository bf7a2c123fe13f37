// The acts that an operator performs on purpose.
import { ifPresent } from '../../src/kube/index.js';
import { AGENT_ANNOTATIONS } from '../../src/resources/agent.js';
import { Node } from '../../src/resources/core/index.js';
import { isIdle } from '../../src/resources/index.js';
import { type Act, check, withOneToSpare } from './act.js';
import type { Day } from './day.js';
import { applyFleet, versionOf } from './fleet.js';

export const grow: Act = async (day) => {
  const before = day.minions();
  await day.cluster.run(['grow', '--yes']);
  const { node } = await day.newMatch('on the new minion', (match) => !before.includes(match.node));
  return `${node} joined, and took a match`;
};

export const shrink: Act = async (day, stakes) => {
  const match = withOneToSpare(stakes);
  const { node, server } = match;
  let progress = '';
  const shrinking = day.cluster.run(['shrink', '--node', node, '--yes'], (text) => (progress += text));
  const isAwaited = (): boolean => day.drainsFor('shrink', match) && progress.includes(`1 match (${server})`);
  const draining = day.until('the shrink to wait for one match alone', isAwaited);
  await Promise.race([shrinking, draining]);
  await day.expectAlive(match);
  match.isHeld = false;
  await shrinking;
  check(!(await ifPresent(day.api.get(Node, { name: node }))), `${node} is still there.`);
  return `it waited for ${match.ticket}, then removed ${node}`;
};

/** Returns the new version. */
export async function rollOut(day: Day): Promise<string> {
  const version = String(Date.now());
  await day.until('the new version to be accepted', () => applyFleet(day.api, version).then(() => true));
  await day.newMatch('on the new version', ({ answer }) => answer?.version === version);
  await day.until('the old idle servers to go', () =>
    [...day.servers.values()].every((server) => !isIdle(server) || versionOf(server) === version),
  );
  return version;
}

export const rollout: Act = async (day) => {
  await rollOut(day);
  return 'the new version took a match, and no idle server of the old one is left';
};

export const upgrade: Act = async (day, stakes) => {
  const { cluster } = day;
  const { node } = stakes[0];
  const servingAgent = (): unknown => day.nodes.get(node)?.metadata.annotations?.[AGENT_ANNOTATIONS.serving];
  const podsOn = async (machine: string): Promise<string[]> =>
    (await day.programsOn(machine)).map(({ metadata }) => metadata.name);
  const [oldAgent, oldPods] = [servingAgent(), [...(await podsOn(day.master.id)), ...(await podsOn(node))]];
  const isNew = (pod: string): boolean => !oldPods.includes(pod);
  const streams = (): string => stakes.map(({ answer }) => answer?.streamsBroke).join();
  const streamsBefore = streams();

  await cluster.makeNextRelease();
  await cluster.up();
  await day.until('the new agent to take over', () => servingAgent() !== oldAgent);
  await day.until('the new controller', async () => (await podsOn(day.master.id)).every(isNew));
  await day.newMatch('from the new controller');
  check((await podsOn(node)).length === 2, 'The old agent did not stay for its match.');
  for (const match of stakes) await day.expectAlive(match);
  check(streams() === streamsBefore, "The upgrade broke a game's SDK streams.");
  for (const match of stakes) match.isHeld = false;
  await day.until('the old agent to go', async () => (await podsOn(node)).every(isNew));
  return 'both were replaced, no stream broke, and the old agent went after its last match';
};
