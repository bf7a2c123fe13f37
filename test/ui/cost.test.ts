import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { HOUR, systemClock } from '../../src/base/clock.js';
import { type AskPrices, CostMeter } from '../../src/ui/cost.js';
import type { NodeRow } from '../../src/ui/protocol.js';

const node = (instanceType: string) => ({ role: 'minion', group: 'default', instanceType, spot: false }) as NodeRow;
const [small, large] = [node('small'), node('large')];

function meterWith(answer: AskPrices) {
  const ask = vi.fn(answer);
  const time = { now: 0 };
  const meter = new CostMeter(ask, { ...systemClock, now: () => time.now });
  const settled = async (nodes: NodeRow[]) => (meter.of(nodes), await setImmediate(), meter.of(nodes));
  return { ask, time, settled };
}

test('the cost follows the nodes, and AWS is asked once for each kind', async () => {
  const { ask, time, settled } = meterWith(async (all) => all.map((one) => (one.instanceType === 'small' ? 1 : 10)));
  expect((await settled([small, small])).usdPerHour).toBe(2);
  time.now += 2 * HOUR;
  expect((await settled([small, large, large, node('')])).usdPerHour).toBe(21);
  expect(ask.mock.calls).toEqual([[[small]], [[large]]]);
});

test('a failure is given as the reason, and AWS is asked again only after an hour', async () => {
  const { ask, time, settled } = meterWith(() => Promise.reject(new Error('The login has expired.')));
  expect(await settled([small])).toEqual({ usdPerHour: null, note: 'The login has expired.' });
  ask.mockResolvedValue([3]);
  time.now += HOUR - 1;
  expect((await settled([small])).usdPerHour).toBeNull();
  time.now += 1;
  expect((await settled([small])).usdPerHour).toBe(3);
});
