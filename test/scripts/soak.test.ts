import { expect, test } from 'vitest';
import { type Sample, trendsOf } from '../../scripts/soak/level.js';

const STEADY = { heapMiB: 20, residentMiB: 90, descriptors: 40, timers: 12 };
const samples = (count: number, changes: (round: number) => Partial<Sample>) =>
  Array.from({ length: count }, (_, round) => ({ ...STEADY, ...changes(round) }));

test.each<{ rule: string; changes: (round: number) => Partial<Sample>; rising: string[] }>([
  { rule: 'warming up', changes: (round) => ({ heapMiB: Math.min(20, 5 + round) }), rising: [] },
  { rule: 'a sawtooth', changes: (round) => ({ residentMiB: 90 + 20 * (round % 3) }), rising: [] },
  { rule: 'one late spike', changes: (round) => ({ descriptors: round === 59 ? 400 : 40 }), rising: [] },
  { rule: 'a fall', changes: (round) => ({ residentMiB: 150 - round }), rising: [] },
  { rule: '50 KiB a round', changes: (round) => ({ heapMiB: 20 + round / 20 }), rising: ['heapMiB'] },
  { rule: 'a socket in two rounds', changes: (round) => ({ descriptors: 40 + round / 2 }), rising: ['descriptors'] },
  { rule: 'a late leak', changes: (round) => ({ timers: Math.max(12, round - 30) }), rising: ['timers'] },
  { rule: 'a measure that was not taken', changes: () => ({ heapMiB: NaN }), rising: ['heapMiB'] },
])('$rule', ({ changes, rising }) => {
  const notLevel = trendsOf(samples(60, changes)).filter(({ isLevel }) => !isLevel);
  expect(notLevel.map(({ measure }) => measure)).toEqual(rising);
});

test('too few samples give no verdict', () => {
  expect(() => trendsOf(samples(11, () => ({})))).toThrow('cannot show a trend');
});
