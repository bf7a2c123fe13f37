import { describe, expect, test } from 'vitest';
import type { Instance, Volume } from '../../../src/aws/index.js';
import { resolveSettings } from '../../../src/config/index.js';
import { inSlot, tagsFor } from '../../../src/machines/index.js';
import { nextToRetire } from '../../../src/provision/masters/retire.js';
import { hasLostData, startOf } from '../../../src/provision/masters/slots.js';

interface Situation {
  /** A letter for each slot: `m` has a master and its disk, `d` only the disk, `e` a disk that has failed, and `-` neither. */
  slots: string;
  members?: number;
  hasBooted?: boolean;
  isFirstRelease?: boolean;
  phase?: string;
  serving?: number[];
  retiring?: number[];
}

const idOf = (slot: number) => `i-${slot}`;

function factsOf({ slots, members, hasBooted = true, isFirstRelease, phase, serving = [], retiring = [] }: Situation) {
  const settings = resolveSettings({ masters: slots.length });
  const having = (letters: string) =>
    [...slots].flatMap((letter, slot) =>
      letters.includes(letter) ? { id: idOf(slot), tags: inSlot(slot, tagsFor(settings, 'master')) } : [],
    );
  const inventory = {
    addresses: [],
    instances: having('m').map((one) => ({ ...one, state: 'running' }) as Instance),
    volumes: [
      ...having(isFirstRelease ? '' : 'md').map((one) => ({ ...one, state: 'available' }) as Volume),
      ...having('e').map((one) => ({ ...one, state: 'error' }) as Volume),
    ],
  };
  const cluster = { settings, layout: isFirstRelease ? undefined : { members }, restore: phase && { phase } };
  return {
    ...{ settings, inventory, boots: true, serving: new Set(serving.map(idOf)), retiring: retiring.map(idOf) },
    store: { cluster, secrets: { clusterCaCert: hasBooted ? 'a CA' : undefined } },
    cluster: serving.length > 0 ? {} : undefined,
  } as never;
}

test.each([
  { rule: 'a disk is enough', slots: 'd', lost: false },
  { rule: 'one that EBS has lost is not', slots: 'e', lost: true },
  { rule: 'no master and no disk', slots: '-', lost: true },
  { rule: 'a first-release master takes its data with it', slots: '-', isFirstRelease: true, lost: true },
  { rule: 'a master that never booted had none', slots: '-', hasBooted: false, lost: false },
  { rule: 'two disks of three are a quorum', slots: 'd-d', members: 3, lost: false },
  { rule: 'two members may sit in the first slot and the third', slots: 'd-m', members: 2, lost: false },
  { rule: 'one of three is not', slots: 'm--', members: 3, lost: true },
  { rule: 'masters that have yet to join are no loss', slots: 'm--', lost: false },
  { rule: 'nor do they stand in for the first', slots: '-mm', lost: true },
])('lost data: $rule', ({ lost, ...situation }) => {
  expect(hasLostData(factsOf(situation))).toBe(lost);
});

test.each([
  { slots: '-', hasBooted: false, slot: 0, start: 'create' },
  { slots: '---', hasBooted: false, slot: 1, start: 'join' },
  { slots: 'd', slot: 0, start: 'fail' },
  { slots: '-mm', members: 3, slot: 0, start: 'join' },
  { slots: '---', phase: 'fenced', slot: 0, start: 'restore' },
  { slots: '---', phase: 'fenced', slot: 2, start: 'join' },
])('with the slots $slots, a blank disk in slot $slot means $start', ({ slot, start, ...situation }) => {
  expect(startOf(factsOf(situation), slot)).toBe(start);
});

describe('the next master to replace', () => {
  test.each([
    { rule: 'the first, while all serve', slots: 'mmm', serving: [0, 1, 2], retiring: [1, 2], next: 1 },
    { rule: 'one that does not serve goes first', slots: 'mmm', serving: [0, 1], retiring: [0, 2], next: 2 },
    { rule: 'none, if that would lose the quorum', slots: 'mmm', serving: [0, 1], retiring: [0], next: undefined },
    { rule: 'none, while a slot is empty', slots: 'mmd', serving: [0, 1], retiring: [0], next: undefined },
    { rule: 'none, until a replacement is seen to serve', slots: 'mmm', retiring: [1, 2], next: undefined },
    { rule: 'none, while a slot is empty and none answers', slots: 'dmm', retiring: [1, 2], next: undefined },
    { rule: 'the only one, though it is silent', slots: 'm', retiring: [0], next: 0 },
    {
      rule: 'not a silent one whose data is on its root disk',
      slots: 'm',
      isFirstRelease: true,
      retiring: [0],
      next: undefined,
    },
  ])('$rule', ({ next, ...situation }) => {
    expect(nextToRetire(factsOf(situation))?.id).toBe(next === undefined ? undefined : idOf(next));
  });
});
