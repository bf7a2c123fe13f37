// Between the allocator service's messages and a GameServerAllocation.
import { create, fromJson, type JsonObject } from '@bufbuild/protobuf';
import { mapValues } from '../../base/collections.js';
import {
  type AllocationSpec,
  type AllocationStatus,
  ANNOTATIONS,
  selectorsOf,
  type ServerSelector,
} from '../../resources/index.js';
import {
  type AllocationRequest,
  AllocationRequest_Scheduling,
  AllocationRequestSchema,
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
      multiClusterSetting: multiClusterSetting && {
        enabled: multiClusterSetting.enabled,
        policySelector: { matchLabels: multiClusterSetting.policySelector?.matchLabels },
      },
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

/** For another cluster, which is not asked to pass it on. The two forms differ so little that JSON does the rest. */
export function requestFrom(spec: AllocationSpec, namespace: string, requestId: string): AllocationRequest {
  const { scheduling, priorities, counters, lists, metadata } = spec;
  const selectorOf = ({ gameServerState, matchExpressions, ...rest }: ServerSelector): object => ({
    ...rest,
    gameServerState: STATES.indexOf(gameServerState),
  });
  const annotations = { ...metadata.annotations, [ANNOTATIONS.requestId]: requestId };
  const gameServerSelectors = selectorsOf(spec).map(selectorOf);
  const request = { namespace, gameServerSelectors, scheduling, priorities, counters, lists };
  const json = JSON.stringify({ ...request, metadata: { ...metadata, annotations } });
  return fromJson(AllocationRequestSchema, JSON.parse(json) as JsonObject);
}

export function statusFrom(response: AllocationResponse, source: string): AllocationStatus {
  const { gameServerName, address, nodeName, ports, addresses, metadata, counters, lists } = response;
  return {
    state: 'Allocated',
    gameServerName,
    ports: ports.map(({ name, port }) => ({ name, port })),
    address,
    addresses: addresses.map((one) => ({ type: one.type, address: one.address })),
    nodeName,
    source,
    metadata: { labels: metadata?.labels, annotations: metadata?.annotations },
    counters: mapValues(counters, ({ count = 0, capacity = 0 }) => ({
      count: Number(count),
      capacity: Number(capacity),
    })),
    lists: mapValues(lists, ({ values, capacity = 0 }) => ({ values, capacity: Number(capacity) })),
  };
}
