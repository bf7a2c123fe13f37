// Between the allocator service's messages and a GameServerAllocation.
import { create } from '@bufbuild/protobuf';
import { mapValues } from '../../base/records.js';
import type { AllocationStatus } from '../../resources/index.js';
import {
  type AllocationRequest,
  AllocationRequest_Scheduling,
  type AllocationResponse,
  AllocationResponseSchema,
  Priority_Order,
  Priority_Type,
  type Selector,
} from './allocation_pb.js';

const STATES = ['Ready', 'Allocated'];

/** A message's own fields, with 64-bit integers as numbers. */
function plain({ $typeName, $unknown, ...fields }: { $typeName: string; $unknown?: unknown }): Record<string, unknown> {
  return mapValues<unknown, unknown>(fields, (value) => (typeof value === 'bigint' ? Number(value) : value));
}

function selectorFrom({ matchLabels, gameServerState, players, counters, lists }: Selector): object {
  return {
    matchLabels,
    gameServerState: STATES[gameServerState] ?? gameServerState,
    players: players && plain(players),
    counters: mapValues(counters, plain),
    lists: mapValues(lists, plain),
  };
}

/** It is yet to be validated. An enum's unknown number is passed on as it is, and refused there. */
export function manifestFrom(request: AllocationRequest): object {
  const { requiredGameServerSelector: required, multiClusterSetting, metadata = request.metaPatch } = request;
  return {
    metadata: { namespace: request.namespace },
    spec: {
      selectors: request.gameServerSelectors.map(selectorFrom),
      preferred: request.preferredGameServerSelectors.map(selectorFrom),
      required: required && selectorFrom(required),
      scheduling: AllocationRequest_Scheduling[request.scheduling] ?? request.scheduling,
      priorities: request.priorities.map(({ type, key, order }) => ({
        type: Priority_Type[type] ?? type,
        key,
        order: Priority_Order[order] ?? order,
      })),
      metadata: metadata && plain(metadata),
      counters: mapValues(request.counters, plain),
      lists: mapValues(request.lists, plain),
      multiClusterSetting: multiClusterSetting && plain(multiClusterSetting),
    },
  };
}

export function responseFrom({ state, counters, lists, ...server }: AllocationStatus): AllocationResponse {
  return create(AllocationResponseSchema, {
    ...server,
    counters: mapValues(counters, ({ count, capacity }) => ({ count: BigInt(count), capacity: BigInt(capacity) })),
    lists: mapValues(lists, ({ values, capacity }) => ({ values, capacity: BigInt(capacity) })),
  });
}
