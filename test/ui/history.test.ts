import { expect, test } from 'vitest';
import { DAY, HOUR, SECOND } from '../../src/base/clock.js';
import { History, UNKNOWN } from '../../src/ui/history.js';

const CALM = { matches: 5, ready: 10, refused: 0, nodes: 2 };

test('a day is kept from its start in a bounded number of samples, with its worst moment', () => {
  const history = new History();
  for (let now = 0; now < DAY; now += 5 * SECOND) {
    history.add(now, now === 3 * HOUR + 5 * SECOND ? { matches: 15, ready: 0, refused: 7, nodes: 3 } : CALM);
  }
  const { samples } = history;
  expect(samples.length).toBeLessThanOrEqual(400);
  expect(samples[0]).toMatchObject({ at: 0, ...CALM });
  expect(samples.filter(({ ready }) => ready !== 10)).toMatchObject([{ matches: 15, ready: 0, refused: 7, nodes: 3 }]);
});

test('stale data, and a machine that slept, each leave a gap', () => {
  const history = new History();
  history.add(0, CALM);
  history.add(SECOND, UNKNOWN);
  history.add(2 * SECOND, CALM);
  history.add(HOUR, CALM);
  expect(history.samples.map(({ ready }) => ready)).toEqual([10, null, 10, null, 10]);
});
