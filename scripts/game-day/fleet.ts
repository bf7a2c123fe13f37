import { readFile } from 'node:fs/promises';
import { DEFAULT_NODE_IMAGE } from '../../src/config/index.js';
import type { KubeApi } from '../../src/kube/index.js';
import { HOST_DOMAIN } from '../../src/local/daemon/addresses.js';
import { ConfigMap } from '../../src/resources/core/index.js';
import { Fleet, type GameServer, LABELS } from '../../src/resources/index.js';
import { BACKEND_URL } from './backend.js';

export const FLEET = { namespace: 'default', name: 'game-day' };
export const REPLICAS = 7;
/** On a server: the ticket of the match that it was last given to. */
export const TICKET = 'game-day/ticket';

export const ticketOf = ({ metadata }: GameServer): string | undefined => metadata.annotations?.[TICKET];

export const versionOf = ({ spec }: GameServer | Fleet['spec']['template']): string | undefined =>
  spec.template.spec.containers[0]?.env?.[0]?.value;

function podSpec(version: string): object {
  const spread = {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'ScheduleAnyway',
    labelSelector: { matchLabels: { [LABELS.role]: 'gameserver' } },
  };
  const game = {
    name: 'game',
    image: DEFAULT_NODE_IMAGE,
    command: ['node', '/game/game.mjs'],
    env: [
      { name: 'VERSION', value: version },
      { name: 'OUTSIDE_DOMAIN', value: HOST_DOMAIN },
      { name: 'SERVICE_URL', value: BACKEND_URL },
    ],
    volumeMounts: [{ name: 'game', mountPath: '/game' }],
  };
  const volumes = [{ name: 'game', configMap: { name: FLEET.name } }];
  return { containers: [game], volumes, topologySpreadConstraints: [spread] };
}

/** Creates the fleet, or rolls it out to this version. */
export async function applyFleet(api: KubeApi, version: string): Promise<void> {
  const read = (file: string): Promise<string> => readFile(new URL(file, import.meta.url), 'utf8');
  const data = {
    'game.mjs': await read('game.mjs'),
    'sdk.mjs': await read('sdk.mjs'),
    'errands.mjs': await read('errands.mjs'),
  };
  await api.apply(ConfigMap, { metadata: FLEET, data });
  const server = { ports: [{ name: 'default', containerPort: 7654 }], template: { spec: podSpec(version) } };
  const spec = { replicas: REPLICAS, scheduling: 'Distributed', template: { spec: server } };
  await api.apply(Fleet, { metadata: FLEET, spec } as unknown as Fleet);
}
