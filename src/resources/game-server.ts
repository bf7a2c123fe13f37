import * as z from 'zod';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { AGE_COLUMN } from './crd.js';
import {
  completeSpec,
  eviction,
  gameServerSpec,
  type GameServerSpec,
  isChosenPort,
  serverRules,
} from './game-server-spec.js';
import { AGONES_VERSION, ANNOTATIONS, FINALIZER } from './names.js';
import { OWN_ANNOTATIONS, withoutKeys } from './own-metadata.js';
import { defineResource } from './resource.js';

export const STATES = [
  'PortAllocation',
  'Creating',
  'Starting',
  'Scheduled',
  'RequestReady',
  'Ready',
  'Reserved',
  'Allocated',
  'Unhealthy',
  'Error',
  'Shutdown',
] as const;
export type GameServerState = (typeof STATES)[number];

const amount = z.int().min(0);
const counterStatus = z.object({ count: amount.default(0), capacity: amount.default(1000) });
const listStatus = z.object({ capacity: amount.default(1000), values: z.array(z.string()).default([]) });

const status = z.object({
  state: z.enum(STATES).optional(),
  /** Why the server waits, or why it ended: one word, and a sentence. */
  reason: z.string().optional(),
  message: z.string().optional(),
  // Agones's typed clients require these three. The API server fills them in, also when it reads an older object.
  nodeName: z.string().optional().meta({ default: '' }),
  address: z.string().optional().meta({ default: '' }),
  addresses: z
    .array(z.object({ type: z.string(), address: z.string() }))
    .optional()
    .meta({ default: [] }),
  ports: z.array(z.object({ name: z.string().optional(), port: z.int() })).optional(),
  reservedUntil: z.string().optional(),
  players: z
    .object({ count: amount.default(0), capacity: amount.default(0), ids: z.array(z.string()).default([]) })
    .optional(),
  counters: z.record(z.string(), counterStatus).optional(),
  lists: z.record(z.string(), listStatus).optional(),
  eviction: eviction.optional(),
  immutableReplicas: z.int().optional(),
});

export type GameServerStatus = z.output<typeof status>;
export type CounterStatus = z.output<typeof counterStatus>;
export type ListStatus = z.output<typeof listStatus>;

export interface GameServer extends KubeObject {
  spec: GameServerSpec;
  status: GameServerStatus;
}

export const GameServer: Kind<GameServer> = {
  apiVersion: 'agones.dev/v1',
  kind: 'GameServer',
  plural: 'gameservers',
  namespaced: true,
};

/** A server as it is first stored. Whatever status or annotations of ours its manifest had are dropped. */
export function newGameServer({ metadata, spec: parsed }: Omit<GameServer, 'status'>): GameServer {
  const spec = completeSpec(parsed);
  const { counters, lists, players } = spec;
  const forcedSafe = spec.template.metadata?.annotations?.[ANNOTATIONS.autoscalerSafeToEvict] === 'true';
  return {
    apiVersion: GameServer.apiVersion,
    kind: GameServer.kind,
    metadata: {
      ...metadata,
      annotations: { ...withoutKeys(metadata.annotations, OWN_ANNOTATIONS), [ANNOTATIONS.sdkVersion]: AGONES_VERSION },
      finalizers: [...new Set([...(metadata.finalizers ?? []), FINALIZER])],
    },
    spec,
    status: {
      state: spec.ports?.some(isChosenPort) ? 'PortAllocation' : 'Creating',
      ...(counters && { counters }),
      ...(lists && { lists }),
      ...(players && { players: { count: 0, capacity: players.initialCapacity, ids: [] } }),
      eviction: { safe: forcedSafe ? 'Always' : spec.eviction.safe },
      immutableReplicas: 1,
    },
  };
}

export const gameServerResource = defineResource<GameServer>({
  kind: GameServer,
  spec: gameServerSpec,
  status: status.prefault({}),
  shortNames: ['gs'],
  columns: [
    { name: 'State', jsonPath: '.status.state', type: 'string' },
    { name: 'Address', jsonPath: '.status.address', type: 'string' },
    { name: 'Port', jsonPath: '.status.ports[0].port', type: 'integer' },
    { name: 'Node', jsonPath: '.status.nodeName', type: 'string' },
    AGE_COLUMN,
    { name: 'Message', jsonPath: '.status.message', type: 'string', priority: 1 },
  ],
  // No status subresource, so that one write can change state and labels.
  subresources: {
    scale: { specReplicasPath: '.spec.immutableReplicas', statusReplicasPath: '.status.immutableReplicas' },
  },
  selectableFields: ['.status.nodeName', '.status.state'],
  admitted: ['CREATE'],
  rules: (server, { portRanges }) => serverRules(server, [], portRanges),
  complete: newGameServer,
});
