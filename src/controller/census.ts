import type { KubeObject } from '../base/kube-object.js';
import { type Index, keyOf, type View } from '../kube/index.js';
import { AGENT_ANNOTATIONS } from '../resources/agent.js';
import type { Node } from '../resources/core/index.js';
import {
  type GameServer,
  type GameServerSet,
  hasEnded,
  isCordoned,
  isIdle,
  isMatch,
  isNodeOpen,
  isReady,
  ownerOf,
} from '../resources/index.js';
import type { PortFaultOf } from './ports/allowed.js';

/** Where a server stands, as far as its set cares. */
export const STAGES = [
  'starting',
  /** Waits for a port or a node. */
  'cramped',
  /** Placed, but held up, as by an image that cannot be pulled. */
  'blocked',
  /** Its pod was refused. */
  'refused',
  'ready',
  'reserved',
  'allocated',
  'ending',
] as const;
export type Stage = (typeof STAGES)[number];
export type Headcount = Readonly<Record<Stage, number>>;

export const IDLE_STAGES: readonly Stage[] = ['starting', 'cramped', 'blocked', 'refused', 'ready'];
export const MATCH_STAGES: readonly Stage[] = ['allocated', 'reserved'];

export const matchesIn = (count: Headcount): number => count.allocated + count.reserved;
export const idleIn = (count: Headcount): number =>
  count.starting + count.cramped + count.blocked + count.refused + count.ready;

export function stageOf(server: GameServer): Stage {
  const { state, reason, nodeName } = server.status;
  if (state === 'Error' && !server.metadata.deletionTimestamp) return 'refused';
  if (hasEnded(server)) return 'ending';
  if (state === 'Ready') return 'ready';
  if (state === 'Reserved') return 'reserved';
  if (state === 'Allocated') return 'allocated';
  if (!reason) return 'starting';
  return nodeName ? 'blocked' : 'cramped';
}

/** The key of the object of this kind that owns `object`. */
export function ownerKey(object: KubeObject | undefined, kind: string): string | undefined {
  const owner = object && ownerOf(object, kind);
  return owner && keyOf({ namespace: object.metadata.namespace, name: owner.name });
}

function placesInSet(server: GameServer): string[] {
  const set = ownerOf(server, 'GameServerSet')?.uid;
  if (!set) return [];
  const places = [`${set} ${stageOf(server)}`];
  if (!isIdle(server)) return places;
  if (server.status.nodeName) places.push(`${set} idle on ${server.status.nodeName}`);
  if (server.metadata.annotations?.[AGENT_ANNOTATIONS.retire] !== undefined) places.push(`${set} retiring`);
  return places;
}

/** Who is where, from indexes, so that no reconcile has to scan. */
export class Census {
  private readonly bySet: Index<GameServer>;
  private readonly byNode: Index<GameServer>;
  private readonly servingByNode: Index<GameServer>;
  private readonly matchesOnOldPorts: Index<GameServer>;
  private readonly setsByFleet: Index<GameServerSet>;
  private readonly cordoned: Index<Node>;
  private readonly closed: Index<Node>;
  private readonly byTaint: Index<Node>;

  constructor(
    { servers, sets, nodes }: { servers: View<GameServer>; sets: View<GameServerSet>; nodes: View<Node> },
    portFaultOf: PortFaultOf,
  ) {
    this.bySet = servers.index(placesInSet);
    this.byNode = servers.index((server) => server.status.nodeName);
    this.servingByNode = servers.index((server) =>
      isReady(server) || isMatch(server) ? server.status.nodeName : undefined,
    );
    this.matchesOnOldPorts = servers.index((server) =>
      isMatch(server) && portFaultOf(server) ? ownerOf(server, 'GameServerSet')?.uid : undefined,
    );
    this.setsByFleet = sets.index((set) => ownerOf(set, 'Fleet')?.uid);
    this.byTaint = nodes.index((node) => node.spec?.taints?.map(({ key }) => key));
    this.cordoned = nodes.index((node) => (isCordoned(node) ? node.metadata.name : undefined));
    this.closed = nodes.index((node) => (isNodeOpen(node) ? undefined : node.metadata.name));
  }

  setsOf(fleet: KubeObject): GameServerSet[] {
    return this.setsByFleet.get(fleet.metadata.uid ?? '');
  }

  count({ metadata }: GameServerSet): Headcount {
    return Object.fromEntries(
      STAGES.map((stage) => [stage, this.bySet.count(`${metadata.uid} ${stage}`)]),
    ) as Headcount;
  }

  *serversOf({ metadata }: GameServerSet, stages: readonly Stage[]): Generator<GameServer, undefined> {
    for (const stage of stages) yield* this.bySet.values(`${metadata.uid} ${stage}`);
  }

  /** The set's idle servers that must move: their node is cordoned, or their agent is on its way out. */
  leaving({ metadata: { uid } }: GameServerSet): { cordoned: GameServer[]; retiring: GameServer[] } {
    const cordoned = [...this.cordoned.keys()].flatMap((node) => this.bySet.get(`${uid} idle on ${node}`));
    const isOnOpenNode = ({ status }: GameServer): boolean => this.cordoned.count(status.nodeName ?? '') === 0;
    return { cordoned, retiring: this.bySet.get(`${uid} retiring`).filter(isOnOpenNode) };
  }

  taintKeys(): string[] {
    return [...this.byTaint.keys()];
  }

  serversOn(nodeName: string): GameServer[] {
    return this.byNode.get(nodeName);
  }

  countOn(nodeName: string): number {
    return this.byNode.count(nodeName);
  }

  /** The matches of these sets that no more players are sent to, since their node or their port is closed to them. */
  closedMatches(sets: readonly GameServerSet[]): GameServer[] {
    const uids = new Set(sets.map(({ metadata }) => metadata.uid));
    const onClosedNodes = [...this.closed.keys()]
      .flatMap((node) => this.servingByNode.get(node))
      .filter((server) => isMatch(server) && uids.has(ownerOf(server, 'GameServerSet')?.uid));
    return [...new Set([...onClosedNodes, ...[...uids].flatMap((uid = '') => this.matchesOnOldPorts.get(uid))])];
  }

  /** Ready servers and matches, of every fleet. */
  servingOn(nodeName: string): number {
    return this.servingByNode.count(nodeName);
  }
}
