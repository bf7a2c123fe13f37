import { AGENT_ANNOTATIONS } from '../../../../src/resources/agent.js';
import { Node } from '../../../../src/resources/core/index.js';
import { GameServer, GameServerSet } from '../../../../src/resources/index.js';
import { type Deed, isOver, ownerUidOf, type Referee } from './referee.js';

/** However late its watch, a leader never makes more servers than a set was ever asked for. */
export function watchSizes(referee: Referee) {
  const { api } = referee.world;
  const mostWanted = new Map<string | undefined, number>();
  const everCordoned = new Set<string | undefined>();
  const creations = new Map<string | undefined, Deed>();

  api.onChange(Node, ({ after }) => after?.spec?.unschedulable && everCordoned.add(after.metadata.name));
  api.onChange(GameServerSet, ({ after: set }) => {
    if (set) mostWanted.set(set.metadata.uid, Math.max(set.spec.replicas, mostWanted.get(set.metadata.uid) ?? 0));
  });
  // A server that has to move gets its replacement first.
  const stays = ({ metadata, status }: GameServer) =>
    !everCordoned.has(status.nodeName) && !metadata.annotations?.[AGENT_ANNOTATIONS.retire];

  api.onChange(GameServer, ({ before, after: server }) => {
    const set = server && ownerUidOf(server);
    if (before || !set || referee.isEcho(server)) return;
    creations.set(server.metadata.uid, referee.deed);
    const { length } = api
      .all(GameServer)
      .filter((other) => ownerUidOf(other) === set && !isOver(other) && stays(other))
      .filter(({ metadata: { uid } }) => creations.has(uid) && referee.isKnown(creations.get(uid)!));
    if (length <= mostWanted.get(set)!) return;
    referee.broken(`A set overshot: ${server.metadata.name} is its server ${length} of ${mostWanted.get(set)}`);
  });
}
