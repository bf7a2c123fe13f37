// Asks a running cloud's front to cut a zone off, or to join all zones again.
import { MINUTE } from '../base/clock.js';
import { KubeUpError, messageOf, UsageError } from '../base/errors.js';
import { findCloud, type LocalCloud, notRunning } from './clouds.js';

const runningCloud = async (name: string, env: NodeJS.ProcessEnv): Promise<LocalCloud> =>
  (await findCloud(name, env)) ?? notRunning(name);

async function ask<Reply>({ name, endpoint }: LocalCloud, method: string, content?: object): Promise<Reply> {
  const request = { method, body: content && JSON.stringify(content), signal: AbortSignal.timeout(2 * MINUTE) };
  const response = await fetch(`${endpoint}/_kube-up/zone-outages`, request).catch((cause: unknown) => {
    throw new KubeUpError(`The local cloud of ${name} does not answer: ${messageOf(cause)}`, {
      cause,
      remedy: 'Run the same command again.',
    });
  });
  if (response.status === 404) {
    throw new KubeUpError(`The local cluster ${name} was started by an older kube-up, which cannot cut a zone off.`, {
      remedy: 'Remove it with `kube-up down`, and start it again.',
    });
  }
  const reply = (await response.json()) as Reply & { error?: string };
  if (!response.ok) throw new UsageError(reply.error ?? `The local cloud answered HTTP ${response.status}.`);
  return reply;
}

/** Gives the ids of the zone's machines. */
export async function cutOffZone(name: string, zone: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const cloud = await runningCloud(name, env);
  if (cloud.region && zone.slice(0, -1) !== cloud.region) {
    throw new UsageError(`${JSON.stringify(zone)} is not a zone of ${cloud.region}, where ${name} runs.`, {
      remedy: `Give the zone's whole name, such as ${cloud.region}b.`,
    });
  }
  return (await ask<{ instanceIds: string[] }>(cloud, 'POST', { zone })).instanceIds;
}

/** Gives the zones that were cut off. */
export async function reconnectZones(name: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  return (await ask<{ zones: string[] }>(await runningCloud(name, env), 'DELETE')).zones;
}
