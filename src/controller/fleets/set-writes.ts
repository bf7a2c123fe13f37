import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { isAlreadyExists, keyOf } from '../../kube/index.js';
import {
  ANNOTATIONS,
  Fleet,
  GameServer,
  GameServerSet,
  LABELS,
  OWN_ANNOTATIONS,
  ownerOf,
  withoutKeys,
} from '../../resources/index.js';
import { childName, ownedBy } from '../children.js';
import type { ControllerContext } from '../context.js';
import { OWN_WRITE } from '../writes.js';

export interface WantedSize {
  readonly replicas: number;
  readonly room: number | undefined;
}

export const roomOf = ({ metadata }: GameServerSet): number | undefined => {
  const room = metadata.annotations?.[ANNOTATIONS.room];
  return room && /^\d+$/.test(room) ? Number(room) : undefined;
};

/** The name follows from the template, so a create that is sent twice makes one set. */
function nameFor({ sets }: ControllerContext, { metadata, spec }: Fleet): string {
  for (let attempt = 0; ; attempt++) {
    const hash = createHash('sha256')
      .update(JSON.stringify([metadata.uid, spec.template, attempt]))
      .digest();
    const name = childName(metadata.name, hash.readUInt32BE() / 2 ** 32);
    if (!sets.get(keyOf({ namespace: metadata.namespace, name }))) return name;
  }
}

export async function createSet(
  context: ControllerContext,
  fleet: Fleet,
  { replicas, room }: WantedSize,
): Promise<void> {
  const { api, sets, events } = context;
  const { template, scheduling, priorities, allocationOverflow } = fleet.spec;
  const metadata = {
    name: nameFor(context, fleet),
    namespace: fleet.metadata.namespace,
    labels: { ...template.metadata?.labels, [LABELS.fleet]: fleet.metadata.name },
    annotations: {
      ...withoutKeys(template.metadata?.annotations, OWN_ANNOTATIONS),
      ...(room !== undefined && { [ANNOTATIONS.room]: `${room}` }),
    },
    ownerReferences: ownedBy(Fleet, fleet),
  };
  const spec = { replicas, template, scheduling, priorities, allocationOverflow };
  try {
    await sets.track(() => api.create(GameServerSet, { metadata, spec }, OWN_WRITE));
    events.normal(Fleet, fleet, 'CreatingGameServerSet', `Created GameServerSet ${metadata.name}.`);
  } catch (error) {
    if (isAlreadyExists(error)) await sets.refresh(metadata);
    throw error;
  }
}

/** Writes the set's size, and the fleet's settings that change without a rollout, if any of them differs. */
export async function updateSet(
  context: ControllerContext,
  fleet: Fleet,
  set: GameServerSet,
  wantedSize: WantedSize,
): Promise<void> {
  const { api, sets } = context;
  const { scheduling, priorities, allocationOverflow } = fleet.spec;
  const wanted = Object.entries({ replicas: wantedSize.replicas, scheduling, priorities, allocationOverflow });
  const isSame = wanted.every(([field, value]) => isDeepStrictEqual(set.spec[field as keyof typeof set.spec], value));
  if (isSame && roomOf(set) === wantedSize.room) return;
  const annotations = { ...set.metadata.annotations, [ANNOTATIONS.room]: wantedSize.room?.toString() };
  // With no version named, it cannot lose to a status write. No size that it sets can end a match.
  const json = [
    { op: 'test', path: '/metadata/uid', value: set.metadata.uid },
    { op: 'add', path: '/metadata/annotations', value: annotations },
    { op: 'add', path: '/spec', value: { ...set.spec, ...Object.fromEntries(wanted) } },
  ] as const;
  await sets.track(() => api.patch(GameServerSet, set.metadata, { json }, OWN_WRITE));
}

/** Deleting a set deletes its servers, so the API server itself must confirm that it has none. */
export async function deleteIfEmpty(context: ControllerContext, fleet: Fleet, set: GameServerSet): Promise<void> {
  const { api, sets, census, events } = context;
  const { metadata } = set;
  const hasActed = set.spec.replicas === 0 && set.status?.observedGeneration === metadata.generation;
  if (!hasActed || Object.values(census.count(set)).some(Boolean)) return;
  const query = { namespace: metadata.namespace, labelSelector: `${LABELS.set}=${metadata.name}` };
  const { items } = await api.list(GameServer, query);
  if (items.some((server) => ownerOf(server, 'GameServerSet')?.uid === metadata.uid)) return;
  await sets.trackDelete(set, () => api.delete(GameServerSet, metadata, { preconditions: metadata }));
  events.normal(Fleet, fleet, 'DeletingGameServerSet', `Deleted the empty GameServerSet ${metadata.name}.`);
}
