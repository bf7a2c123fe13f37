import { create } from '@bufbuild/protobuf';
import { SECOND } from '../../base/clock.js';
import { mapValues } from '../../base/collections.js';
import { AGENT_ANNOTATIONS } from '../../resources/agent.js';
import type { GameServer } from '../../resources/index.js';
import { type GameServer as Message, GameServerSchema } from '../proto/sdk_pb.js';

/** Games pass the largest int64 for "no limit". That becomes the largest number that JSON keeps exactly. */
export const toNumber = (value: bigint | number): number =>
  Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, Number(value)));

export const toInt64 = (value: number): bigint => BigInt(toNumber(value));

const unixSeconds = (time: string | undefined): bigint => toInt64(time ? Math.floor(Date.parse(time) / SECOND) : 0);

/** The part of a GameServer that its game is shown. */
export function toMessage({ metadata, spec, status }: GameServer): Message {
  const { [AGENT_ANNOTATIONS.lastWrite]: _lastWrite, ...annotations } = metadata.annotations ?? {};
  const { players } = status;
  return create(GameServerSchema, {
    objectMeta: {
      name: metadata.name,
      namespace: metadata.namespace,
      uid: metadata.uid,
      resourceVersion: metadata.resourceVersion,
      generation: toInt64(metadata.generation ?? 0),
      creationTimestamp: unixSeconds(metadata.creationTimestamp),
      deletionTimestamp: unixSeconds(metadata.deletionTimestamp),
      labels: metadata.labels,
      annotations,
    },
    spec: { health: spec.health },
    status: {
      state: status.state,
      address: status.address,
      addresses: status.addresses,
      ports: status.ports,
      players: players && { count: toInt64(players.count), capacity: toInt64(players.capacity), ids: players.ids },
      counters: mapValues(status.counters, ({ count, capacity }) => ({
        count: toInt64(count),
        capacity: toInt64(capacity),
      })),
      lists: mapValues(status.lists, ({ capacity, values }) => ({ capacity: toInt64(capacity), values })),
    },
  });
}
