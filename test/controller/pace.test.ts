import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { Pacer } from '../../src/controller/pace.js';
import { VirtualClock } from '../support/virtual-clock.js';

test('the sets slow down after an allocation, never stop, and then return to full pace', async () => {
  const clock = new VirtualClock(0);
  const pacer = new Pacer(clock);
  const full = pacer.pace;
  pacer.noteAllocation();
  expect(pacer.pace).toMatchObject({ creates: 1, changes: 1 });
  expect(pacer.pace).not.toEqual(full);
  await clock.advance(MINUTE);
  expect(pacer.pace).toEqual(full);
});
