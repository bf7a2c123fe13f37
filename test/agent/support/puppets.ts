// Puts puppet-game.mjs into a local cluster, and gives it orders as a player would: by datagram.
import { build } from 'esbuild';
import { gzipSync } from 'node:zlib';
import { MINUTE } from '../../../src/base/clock.js';
import { packagePath } from '../../../src/base/package-files.js';
import { done, notYet, waitFor } from '../../../src/base/wait.js';
import { DEFAULT_NODE_IMAGE } from '../../../src/config/index.js';
import type { KubeApi } from '../../../src/kube/index.js';
import { AGENT_ANNOTATIONS } from '../../../src/resources/agent.js';
import { ConfigMap } from '../../../src/resources/core/index.js';
import { Fleet, GameServer, isReady, LABELS } from '../../../src/resources/index.js';
import { play } from '../../support/player.js';
import type { RestCall, SdkCall } from './clients.js';
import { DECLARED } from './servers.js';

const namespace = 'default';

// With the official SDK in it, the game fits in a ConfigMap only gzipped.
const UNPACK_AND_RUN =
  "fs.writeFileSync('/tmp/game.mjs', zlib.gunzipSync(fs.readFileSync('/files/game'))); import('/tmp/game.mjs')";

/** Health fails after 12 to 15 s of silence. */
export const HEALTH = { initialDelaySeconds: 8, periodSeconds: 3, failureThreshold: 4 };

export async function installPuppetGame(api: KubeApi) {
  const { outputFiles } = await build({
    entryPoints: [packagePath('test/agent/support/puppet-game.mjs')],
    banner: { js: "import { createRequire as load } from 'node:module'; const require = load(import.meta.url);" },
    bundle: true,
    minify: true,
    platform: 'node',
    format: 'esm',
    write: false,
  });
  const binaryData = { game: gzipSync(outputFiles[0]!.contents).toString('base64') };
  await api.create(ConfigMap, { metadata: { name: 'puppet', namespace }, binaryData });
}

/** A pod's spec that runs Node with a ConfigMap at /files. */
export const nodePod = (configMap: string, args: string[], env: { name: string; value: string }[] = []) => ({
  terminationGracePeriodSeconds: 1,
  containers: [
    {
      name: 'game',
      image: DEFAULT_NODE_IMAGE,
      command: ['node', ...args],
      env,
      volumeMounts: [{ name: 'files', mountPath: '/files' }],
    },
  ],
  volumes: [{ name: 'files', configMap: { name: configMap } }],
});

export function createPuppetFleet(api: KubeApi, name: string, uses: 'grpc' | 'rest', more: object = {}) {
  const template = { spec: nodePod('puppet', ['-e', UNPACK_AND_RUN], [{ name: 'USES', value: uses }]) };
  const spec = { replicas: 1, template: { spec: { ...DECLARED, health: HEALTH, template, ...more } } };
  return api.create(Fleet, { metadata: { name, namespace }, spec } as unknown as Fleet);
}

export async function serversOf(api: KubeApi, fleet: string) {
  return (await api.list(GameServer, { namespace, labelSelector: `${LABELS.fleet}=${fleet}` })).items;
}

const isStaying = ({ metadata }: GameServer) => !metadata.annotations?.[AGENT_ANNOTATIONS.retire];

export const readyServerOf = (api: KubeApi, fleet: string, otherThan?: string) =>
  waitFor(`a Ready server of ${fleet}`, { everyMs: 500, withinMs: 3 * MINUTE }, async () => {
    const servers = await serversOf(api, fleet);
    const found = servers.find((server) => isReady(server) && isStaying(server) && server.metadata.name !== otherThan);
    return found ? done(found) : notYet(JSON.stringify(servers.map(({ status }) => status)));
  });

interface Seen {
  first: { address: string; port: number };
  port: string;
  watched: Record<string, { state: string }>;
  brokenStreams: number;
  refusals: number;
}

export async function puppetOf(api: KubeApi, fleet: string) {
  const { metadata, status } = await readyServerOf(api, fleet);
  const at = { address: status.address!, port: status.ports![0]!.port };
  async function order<T>(...words: unknown[]) {
    const answer = await play(at.address, at.port, JSON.stringify(words), 30_000);
    if (answer === undefined) throw new Error(`${metadata.name} did not answer ${JSON.stringify(words)}`);
    const { result, error } = JSON.parse(answer) as { result: T; error?: string };
    if (error !== undefined) throw new Error(error);
    return result;
  }
  const sdk: SdkCall = (...call) => order('sdk', ...call);
  const rest: RestCall = (...call) => order('rest', ...call);
  const read = () => api.get(GameServer, metadata);
  const state = async () => (await read()).status.state;
  return { name: metadata.name, at, order, sdk, rest, read, state, seen: () => order<Seen>('seen') };
}
