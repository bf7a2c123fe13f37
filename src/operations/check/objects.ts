// What a check puts into the cluster, and how it talks to its games. Nothing here does I/O, but for reading the game.
import * as z from 'zod';
import type { KubeObject } from '../../base/kube-object.js';
import { readTemplate } from '../../base/package-files.js';
import type { Draft } from '../../kube/index.js';
import type { Node, Pod, PodSpec } from '../../resources/core/index.js';
import {
  type GameServer,
  type GameServerAllocation,
  LABELS,
  SDK_PREFIX,
  SYSTEM_NAMESPACE,
  type WrittenGameServerSpec,
} from '../../resources/index.js';

const PORT = 7654;
const HOSTNAME = 'kubernetes.io/hostname';
const NODE = 'kube-up.dev/check-node';
const EXPIRES = 'kube-up.dev/check-expires';
export const ORDERS = 'kube-up.dev/check-orders';
export const REPORT = `${SDK_PREFIX}check-report`;

/** One `check`. Its id keeps it apart from another that runs meanwhile. */
export interface Run {
  readonly id: string;
  readonly image: string;
  readonly startedAt: number;
  /** After this its programs end by themselves, and another run may delete what is left. */
  readonly lifetimeMs: number;
}

export interface Peer {
  readonly node: string;
  /** The name of its pod, with which it answers. */
  readonly name: string;
  /** Its pod's. */
  readonly address: string;
}

export interface DnsNames {
  readonly cluster: string;
  readonly outside: string;
  /** Whether the answer that there is no such outside name will do. */
  readonly mayBeUnknown?: boolean;
}

export interface Orders {
  readonly peers: readonly Peer[];
  readonly names: DnsNames;
  readonly patienceMs: number;
}

// Each result is `ok`, or what went wrong, such as `ETIMEOUT`.
const gameReport = z.object({
  peers: z.array(z.object({ node: z.string(), udp: z.string(), tcp: z.string() })),
  dns: z.object({ cluster: z.string(), outside: z.string() }),
});
export type GameReport = z.output<typeof gameReport>;

export function reportOf({ metadata }: GameServer): GameReport | undefined {
  const text = metadata.annotations?.[REPORT];
  return text === undefined ? undefined : gameReport.parse(JSON.parse(text));
}

/** What one run made, or what any did. */
export const madeBy = (run?: Run): { namespace: string; labelSelector: string } => ({
  namespace: SYSTEM_NAMESPACE,
  labelSelector: run ? `${LABELS.check}=${run.id}` : LABELS.check,
});

export const nameOn = (run: Run, node: string): string => `check-${run.id}-${node}`;

export const hasExpired = ({ metadata }: KubeObject, now: number): boolean =>
  Date.parse(metadata.annotations?.[EXPIRES] ?? '') < now;

/** An allocation sees one namespace, so no matchmaker is offered a game in ours. */
function metadataOn(run: Run, { metadata: { name, uid = '' } }: Node): KubeObject['metadata'] {
  return {
    namespace: SYSTEM_NAMESPACE,
    name: nameOn(run, name),
    labels: { [LABELS.check]: run.id, [NODE]: name },
    annotations: { [EXPIRES]: new Date(run.startedAt + run.lifetimeMs).toISOString() },
    ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid }],
  };
}

function podOn(run: Run, node: Node, variables: object = {}, container: object = {}): PodSpec {
  const env = { NAME: nameOn(run, node.metadata.name), PORT, LIFETIME_MS: run.lifetimeMs, ...variables };
  return {
    tolerations: [{ operator: 'Exists' }],
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 2,
    securityContext: { runAsUser: 1000, runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'game',
        image: run.image,
        imagePullPolicy: 'IfNotPresent',
        command: ['node', '--input-type=module', '--eval', readTemplate('check/game.mjs')],
        env: Object.entries(env).map(([name, value]) => ({ name, value: `${value}` })),
        // The request keeps it off a minion whose memory is all promised to matches. It asks for none of their CPU.
        resources: { requests: { memory: '48Mi' }, limits: { memory: '128Mi' } },
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        ...container,
      },
    ],
  };
}

/** It has the priority class of every game, which preempts nothing. */
export function gameOn(run: Run, minion: Node): Draft<GameServer> {
  const { name, labels } = minion.metadata;
  const spec: WrittenGameServerSpec = {
    ports: [{ name: 'check', containerPort: PORT, protocol: 'TCPUDP' }],
    health: { disabled: true },
    scheduling: 'Distributed',
    template: { spec: { ...podOn(run, minion), nodeSelector: { [HOSTNAME]: labels?.[HOSTNAME] ?? name } } },
  };
  return { metadata: metadataOn(run, minion), spec } as Draft<GameServer>;
}

/** A lone minion's game has another node to reach, and with two minions a third node shows which is cut off. */
export function echoOn(run: Run, master: Node): Draft<Pod> {
  const readinessProbe = { tcpSocket: { port: PORT }, periodSeconds: 1 };
  const spec = podOn(run, master, { ECHO_ONLY: true }, { readinessProbe });
  // It goes past the scheduler, so it can preempt nothing.
  return { metadata: metadataOn(run, master), spec: { ...spec, nodeName: master.metadata.name } };
}

export const allocationOn = (run: Run, node: string): Draft<GameServerAllocation> => ({
  metadata: { namespace: SYSTEM_NAMESPACE },
  spec: { selectors: [{ matchLabels: { [LABELS.check]: run.id, [NODE]: node } }] },
});
