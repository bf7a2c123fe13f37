import { expect, test } from 'vitest';
import { MINUTE } from '../../../src/base/clock.js';
import type { Node } from '../../../src/resources/core/index.js';
import { brakeFor } from '../../../src/scaler/repair.js';
import { NOW, seen } from '../../machines/seen.js';

function brakeOf(total: number, silentAt: number[]) {
  const sketches = Array.from({ length: total }, (_, n) => ({
    id: `i-${n}`,
    notReady: n in silentAt,
  }));
  const { instances, cluster } = seen(...sketches);
  const nodes: Node[] = [...cluster!.nodes.values()];
  const standingOf = (n: number) => (n in silentAt ? 'silent' : 'serving');
  return brakeFor(
    instances.map((instance, n) => ({
      instance,
      group: 'default',
      zone: 'ra',
      node: nodes[n],
      standing: standingOf(n),
      silentSince: NOW + silentAt[n]! * MINUTE,
    })),
    new Set(),
  );
}

test.each([
  [8, [0, 4], '2 of 8 minions fell silent together'],
  [9, [0, 4], undefined],
  [8, [0, 6], undefined],
  [2, [0], undefined],
])('of %i minions, with silences at minutes %j', (total, silentAt, brake) => {
  expect(brakeOf(total, silentAt)).toBe(brake);
});
