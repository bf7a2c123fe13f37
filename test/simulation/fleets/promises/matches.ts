import { MINUTE, SECOND } from '../../../../src/base/clock.js';
import { Node, Pod } from '../../../../src/resources/core/index.js';
import { GameServer, GameServerSet } from '../../../../src/resources/index.js';
import { isInMatch, isOver, ownerUidOf, type Referee } from './referee.js';

// Kubernetes keeps the time of a node's last change in whole seconds.
const SILENCE_MS = 30 * MINUTE - SECOND;

/** No match is ended by us. */
export function watchMatches(referee: Referee) {
  const { world } = referee;
  const { api, time, observer } = world;

  for (const kind of [GameServerSet, GameServer]) {
    api.onChange<GameServerSet | GameServer>(kind, ({ before, after }) => {
      if (!before) referee.factsOf(after!.metadata.uid).ownerUid = ownerUidOf(after!);
    });
  }

  const silences = new Map<string, () => void>();
  api.onChange(Node, ({ before, after }) => {
    const { name } = (after ?? before)!.metadata;
    const readiness = after?.status?.conditions?.[0]?.status;
    if (readiness === before?.status?.conditions?.[0]?.status) return;
    silences.get(name)?.();
    const excuseServers = () => {
      for (const { metadata, status } of api.all(GameServer)) {
        if (status.nodeName === name) referee.factsOf(metadata.uid).excuse ??= 'its node was silent for 30 minutes';
      }
    };
    if (readiness === 'Unknown') silences.set(name, time.after(SILENCE_MS, excuseServers));
  });

  /** A call counts against a match unless the allocation was asked for after it. */
  function isGamesOwnDoing({ metadata, status }: GameServer, next: string) {
    const { calls, allocation } = referee.factsOf(metadata.uid);
    const since = calls.filter(({ at }) => at >= (allocation?.askedAt ?? 0)).map(({ call }) => call);
    if (next === 'Reserved') return since.some((call) => call.startsWith('reserve'));
    const hasRunOut = Date.parse(status.reservedUntil ?? '') <= time.now() || since.includes('reserve briefly');
    return next === 'Ready' && (since.includes('ready') || hasRunOut);
  }

  api.onChange(GameServer, ({ before, after }) => {
    if (!before) return;
    const { name, uid } = before.metadata;
    const [was, next] = [
      before.status.state,
      !after || after.metadata.deletionTimestamp ? 'deleted' : after.status.state!,
    ];
    if (after && isOver(before) && !isOver(after)) referee.broken(`${name} came back from ${was} as ${next}`);
    if (!isInMatch(before) || next === was || next === 'Allocated') return;
    const isOwnDoing = world.author.role === 'agent' && isGamesOwnDoing(before, next);
    const excuse = isOwnDoing
      ? `its game asked to be ${next}`
      : after && !isOver(after)
        ? undefined
        : referee.excuseOf(uid);
    if (excuse) observer.count(`match ended: ${excuse}`);
    else referee.broken(`A match was ended: ${name} went from ${was} to ${next} ${after?.status.reason ?? ''}`);
  });

  api.onChange(Pod, ({ before, after }) => {
    if (!before || before.metadata.deletionTimestamp || (after && !after.metadata.deletionTimestamp)) return;
    const server = api.find(GameServer, before.metadata);
    const uid = ownerUidOf(before);
    if (server?.metadata.uid === uid && isInMatch(server) && !referee.excuseOf(uid)) {
      referee.broken(`A match was ended: the pod of ${before.metadata.name} was deleted`);
    }
  });
}
