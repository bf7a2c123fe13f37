import { onTestFinished } from 'vitest';
import { type StandaloneOptions, startStandaloneSdk } from '../../../src/agent/standalone.js';
import { type GameServer, gameServerResource, type GameServerStatus } from '../../../src/resources/index.js';
import { restClient } from './clients.js';

/** What the tours of every-call.ts expect a server to declare. */
export const DECLARED = {
  ports: [{ name: 'default', containerPort: 7654 }],
  counters: { rooms: { count: 1, capacity: 10 } },
  lists: { teams: { capacity: 3, values: ['red'] } },
  players: { initialCapacity: 2 },
};

export const manifest = (name: string, spec: object = {}) => ({
  apiVersion: 'agones.dev/v1',
  kind: 'GameServer',
  metadata: { name, namespace: 'default' },
  spec: { ...DECLARED, template: { spec: { containers: [{ name: 'game', image: 'game' }] } }, ...spec },
});

export function serverWith(status: Partial<GameServerStatus> = {}, spec?: object, name = 'one'): GameServer {
  const server = gameServerResource.parse(manifest(name, spec));
  return { ...server, status: { ...server.status, state: 'Scheduled', ...status } };
}

/** The SDK with no cluster, until the test ends. */
export async function startSdk(options: StandaloneOptions = {}) {
  const sdk = await startStandaloneSdk({ gameServer: manifest('one'), grpcPort: 0, httpPort: 0, ...options });
  onTestFinished(() => sdk.close());
  return { ...sdk, rest: restClient(sdk.httpPort) };
}
