import { keyOf, type View } from '../../kube/index.js';
import type { GameServer, GameServerSet } from '../../resources/index.js';
import { type Census, ownerKey, stageOf } from '../census.js';
import { decideOverflow, inRemovalOrder, lacksOverflowMarks } from './decide.js';

interface Views {
  readonly sets: View<GameServerSet>;
  readonly servers: View<GameServer>;
  readonly census: Census;
}

/** Returns a way to find the matches that a set must still mark. It looks only after a change that can add one. */
export function overflowFinder({ sets, servers, census }: Views): (set: GameServerSet) => GameServer[] {
  const settled = new Set<string>();
  sets.onChange((before, after) => {
    if (before && before.metadata.generation !== after?.metadata.generation) settled.delete(keyOf(before.metadata));
  });
  servers.onChange((before, after) => {
    const key = ownerKey(after, 'GameServerSet') ?? '';
    const marks = settled.has(key) ? sets.get(key)?.spec.allocationOverflow : undefined;
    const isUnmarked = (server: GameServer | undefined): boolean =>
      !!marks && !!server && stageOf(server) === 'allocated' && lacksOverflowMarks(server, marks);
    if (isUnmarked(after) && !isUnmarked(before)) settled.delete(key);
  });

  return (set) => {
    const key = keyOf(set.metadata);
    if (!set.spec.allocationOverflow || census.count(set).allocated <= set.spec.replicas || settled.has(key)) return [];
    const matches = inRemovalOrder(census.serversOf(set, ['allocated']), set.spec, (node) => census.servingOn(node));
    const unmarked = decideOverflow(matches, set.spec);
    if (unmarked.length === 0) settled.add(key);
    return unmarked;
  };
}
