// The GameServer that a manifest describes to the SDK with no cluster. As in Agones's local SDK server, the manifest may
// be partial, its status counts, and only the fields that a game is shown are checked.
import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { badInput } from '../base/errors.js';
import {
  anyCase,
  check,
  type CounterStatus,
  type FieldPath,
  Fleet,
  formatProblem,
  GameServer,
  gameServerResource,
  type GameServerState,
  type ListStatus,
  MAX_LIST_CAPACITY,
} from '../resources/index.js';
import { toNumber } from './sdk/message.js';

export const LOOPBACK = '127.0.0.1';
export const GAME_PORT = 7777;
const DEFAULT_COUNTER_CAPACITY = 1000;

// A file's scalars come as text, since the largest int64 fits no number.
const amount = z
  .union([z.number(), z.string()], 'must be a whole number')
  .transform(Number)
  .refine((value) => Number.isInteger(value) && value >= 0, 'must be a whole number from 0 up')
  .transform(toNumber);
const int32 = amount.pipe(z.number().max(2 ** 31 - 1));
const port = amount.pipe(z.number().max(65_535));
const flag = z.union([z.boolean(), z.stringbool()], 'must be true or false');
const text = z.string().optional();
const texts = z.array(z.string()).default([]);
const textMap = z.record(z.string(), z.string()).optional();
const time = z.iso.datetime({ offset: true, error: 'must be a time such as 2030-01-31T18:00:00Z' }).optional();

const counters = (capacity: number): z.ZodType<Record<string, CounterStatus>> =>
  z.record(z.string(), anyCase({ count: amount.default(0), capacity: amount.default(capacity) }));
const lists = (capacity: number): z.ZodType<Record<string, ListStatus>> =>
  z.record(z.string(), anyCase({ capacity: amount.default(capacity), values: texts }));

const metadata = anyCase({
  name: text,
  namespace: text,
  uid: text,
  resourceVersion: text,
  generation: amount.optional(),
  creationTimestamp: time,
  deletionTimestamp: time,
  labels: textMap,
  annotations: textMap,
}).optional();

const spec = anyCase({
  ports: z.array(anyCase({ name: text, containerPort: port.optional() })).optional(),
  health: anyCase({
    disabled: flag.optional(),
    initialDelaySeconds: int32.optional(),
    periodSeconds: int32.optional(),
    failureThreshold: int32.optional(),
  }).optional(),
  sdkServer: anyCase({ grpcPort: port.optional(), httpPort: port.optional() }).optional(),
  players: anyCase({ initialCapacity: amount.default(0) }).optional(),
  counters: counters(DEFAULT_COUNTER_CAPACITY).optional(),
  lists: lists(MAX_LIST_CAPACITY).optional(),
}).optional();

const status = anyCase({
  state: text,
  address: text,
  addresses: z.array(anyCase({ type: z.string().default(''), address: z.string().default('') })).optional(),
  ports: z.array(anyCase({ name: text, port: int32.default(0) })).optional(),
  players: anyCase({ count: amount.default(0), capacity: amount.default(0), ids: texts }).optional(),
  counters: counters(0).optional(),
  lists: lists(0).optional(),
}).optional();

const serverManifest = anyCase({ metadata, spec, status });
type Written = z.output<typeof serverManifest>;

const fleetManifest = anyCase({
  metadata,
  spec: anyCase({ template: anyCase({ metadata, spec }).optional() }).optional(),
}).transform(({ metadata: { name, namespace } = {}, spec: { template } = {} }): Written => ({
  metadata: { ...template?.metadata, name, namespace },
  spec: template?.spec,
}));

const kindOf = (manifest: unknown): string => {
  const head = check(anyCase({ kind: text }), manifest);
  return (head.ok && head.value.kind) || GameServer.kind;
};
const isKind = (manifest: unknown, { kind }: { kind: string }): boolean =>
  kindOf(manifest).toLowerCase() === kind.toLowerCase();

export const describesGame = (manifest: unknown): boolean => isKind(manifest, GameServer) || isKind(manifest, Fleet);

/** What the manifest leaves out is as a game would first see it in a cluster. */
function complete({ metadata = {}, spec = {}, status = {} }: Written, now: number): GameServer {
  const blank = gameServerResource.parse({
    metadata: { name: 'local' },
    spec: { template: { spec: { containers: [{ name: 'game', image: 'local' }] } } },
  });
  const { sdkServer, health } = blank.spec;
  // On a desk, players reach the port that the game itself listens on.
  const ports = spec.ports?.map(({ name, containerPort }, n) => ({ name, port: containerPort || GAME_PORT + n }));
  const address = status.address || LOOPBACK;
  return {
    ...blank,
    metadata: {
      uid: randomUUID(),
      generation: 1,
      resourceVersion: '1',
      creationTimestamp: new Date(now).toJSON(),
      ...metadata,
      name: metadata.name ?? blank.metadata.name,
      namespace: metadata.namespace ?? 'default',
      annotations: { ...blank.metadata.annotations, ...metadata.annotations },
    },
    spec: {
      ...blank.spec,
      health: { ...health, ...spec.health },
      sdkServer: {
        ...sdkServer,
        grpcPort: spec.sdkServer?.grpcPort || sdkServer.grpcPort,
        httpPort: spec.sdkServer?.httpPort || sdkServer.httpPort,
      },
    },
    status: {
      ...blank.status,
      // A state that no cluster has is shown as it is written.
      state: (status.state || 'Scheduled') as GameServerState,
      address,
      addresses: status.addresses ?? (status.address ? [] : [{ type: 'InternalIP', address }]),
      ports: status.ports ?? ports,
      players: status.players ?? (spec.players && { count: 0, capacity: spec.players.initialCapacity, ids: [] }),
      counters: { ...spec.counters, ...status.counters },
      lists: { ...spec.lists, ...status.lists },
    },
  };
}

/** Takes a GameServer's manifest or a Fleet's. `placeOf` tells where a field is in its file. */
export function localServerOf(manifest: unknown, now: number, placeOf?: (path: FieldPath) => string): GameServer {
  const at = (path: FieldPath): string => placeOf?.(path) ?? 'The manifest is not valid';
  if (!describesGame(manifest)) {
    throw badInput([
      `${at(['kind'])}: the SDK needs a GameServer or a Fleet, not ${JSON.stringify(kindOf(manifest))}.`,
    ]);
  }
  const written = check(isKind(manifest, Fleet) ? fleetManifest : serverManifest, manifest);
  if (written.ok) return complete(written.value, now);
  throw badInput(written.problems.map((problem) => `${at(problem.path)}: ${formatProblem(problem)}`));
}
