// A new minion shows that it can host a game before an old one drains for it.
import { ifPresent, isAlreadyExists, type KubeApi } from '../kube/index.js';
import { Node } from '../resources/core/index.js';
import { GameServer, hasFailed, isCheckGame, isMatch, isReady, SYSTEM_NAMESPACE } from '../resources/index.js';

const HOSTED_GAME = 'kube-up.dev/hosted-game';
const PREFIX = 'trial-';
const HOSTNAME = 'kubernetes.io/hostname';

// It ends by itself, in case the command that started it has been stopped.
const GAME = `const call = (path) => fetch('http://localhost:9358/' + path, { method: 'POST', body: '{}' });
process.on('SIGTERM', () => process.exit());
setTimeout(() => call('shutdown'), 600000);
call('ready');`;

const refOf = ({ metadata }: Node): { namespace: string; name: string } => ({
  namespace: SYSTEM_NAMESPACE,
  name: PREFIX + metadata.name,
});

export const isTrialGame = ({ metadata }: GameServer): boolean =>
  metadata.namespace === SYSTEM_NAMESPACE && metadata.name.startsWith(PREFIX);

/** A trial's, or one of `kube-up check`. It is gone in seconds, so it needs no room and keeps no node. */
export const isTestGame = (server: GameServer): boolean => isTrialGame(server) || isCheckGame(server);

/** The node that a trial game is for, also if it never got there. */
export const triedNodeOf = ({ metadata }: GameServer): string => metadata.name.slice(PREFIX.length);

export const hasHostedGame = (node: Node): boolean => node.metadata.annotations?.[HOSTED_GAME] !== undefined;

/** Any game that got as far as Ready there will do. */
export const provesNode = (server: GameServer): boolean => isReady(server) || isMatch(server);

/** Why the trial game among a node's servers has died, if it has. A deleted one, as after a pass, has not. */
export function failureOfTrial(servers: readonly GameServer[]): string | undefined {
  const { status } =
    servers.find((server) => isTrialGame(server) && hasFailed(server) && !server.metadata.deletionTimestamp) ?? {};
  return status && (status.message ?? status.state);
}

export async function startTrial(api: KubeApi, node: Node, image: string): Promise<void> {
  const { name, uid = '', labels } = node.metadata;
  const pod = {
    nodeSelector: { [HOSTNAME]: labels?.[HOSTNAME] ?? name },
    tolerations: [{ operator: 'Exists' }],
    securityContext: { runAsUser: 1000, runAsNonRoot: true },
    containers: [{ name: 'game', image, command: ['node', '--eval', GAME] }],
  };
  const server = {
    metadata: { ...refOf(node), ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid }] },
    spec: { ports: [{ name: 'default', containerPort: 7654 }], health: { disabled: true }, template: { spec: pod } },
  };
  await api.create<GameServer | typeof server>(GameServer, server).catch((error: unknown) => {
    if (!isAlreadyExists(error)) throw error;
  });
}

/** The mark comes first, so that the game is never started again. */
export async function passTrial(api: KubeApi, node: Node, now: number): Promise<void> {
  const annotations = { [HOSTED_GAME]: new Date(now).toISOString() };
  await ifPresent(api.patch(Node, node.metadata, { merge: { metadata: { annotations } } }));
  await ifPresent(api.delete(GameServer, refOf(node)));
}
