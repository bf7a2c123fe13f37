import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import type { KubeApi } from '../../src/kube/index.js';
import type { MachineAction } from '../../src/machines/index.js';
import { Deadlines } from '../../src/provision/minions/deadlines.js';
import { resolveSettings } from '../../src/config/index.js';
import type { Session } from '../../src/provision/session.js';
import { scalerStatusData } from '../../src/reports/scaler.js';
import { NOW, seen } from '../machines/seen.js';

test('a minion that was ready in between gets its whole time again, and is given up after that', async () => {
  const look = seen({ id: 'a' });
  const waiting: MachineAction = { do: 'wait', state: 'is not Ready', phase: 'admitted', instance: look.instances[0]! };
  const deadlines = new Deadlines(false);
  async function isGivenUpAt(minutes: number, ...awaited: MachineAction[]) {
    const now = NOW + minutes * MINUTE;
    const session = { clock: { now: () => now }, aws: { call: async () => ({}) }, progress() {} };
    await deadlines.judge(
      session as unknown as Session,
      { seen: { ...look, now }, wanted: { settings: resolveSettings({}) } },
      awaited,
      true,
    );
    return deadlines.givenUp.has('a');
  }
  expect([await isGivenUpAt(0, waiting), await isGivenUpAt(1)]).toEqual([false, false]);
  expect([await isGivenUpAt(3, waiting), await isGivenUpAt(5, waiting)]).toEqual([false, true]);
});

const session = { clock: { now: () => NOW }, aws: { call: async () => ({}) } } as unknown as Session;
const renewal = { percent: 25, due: new Set<string>(), fresh: new Set<string>() };

test.each([
  { rule: 'a new minion that ends stops a renewal', first: { lacks: 'node' }, fails: true },
  { rule: 'one that served does not, though its Node goes before EC2 lists its end', first: {}, fails: false },
  { rule: 'nor does one that drained in silence', first: { draining: 'outdated', notReady: true }, fails: false },
] as const)('$rule', async ({ first, fails }) => {
  const wanted = { settings: resolveSettings({}), renewal };
  const deadlines = new Deadlines(false);
  await deadlines.noteDeaths(session, { seen: seen({ id: 'a', ...first }), wanted });
  const late = seen({ id: 'a', lacks: 'node' });
  const joining: MachineAction = { do: 'approve', phase: 'wired', instance: late.instances[0]! };
  await deadlines.judge(session, { seen: late, wanted }, [joining], true);
  await deadlines.noteDeaths(session, { seen: seen({ id: 'a', lacks: 'node', state: 'shutting-down' }), wanted });
  expect(deadlines.hasFailures).toBe(fails);
});

test('a renewal gives the cause for which the scaler ended a new minion between two looks', async () => {
  const message = 'a could not host a game: It exited with 139.';
  const decisions = [{ at: '', group: 'default', action: 'give-up', reason: 'boot', message }];
  const api = { get: async () => ({ data: scalerStatusData({ groups: [], problems: [], decisions }) }) };
  const wanted = { settings: resolveSettings({ maxMinions: 3 }), renewal };
  const deadlines = new Deadlines(false);
  const booting = seen({ id: 'a', lacks: 'node' });
  const joining: MachineAction = { do: 'approve', phase: 'wired', instance: booting.instances[0]! };
  await deadlines.judge(session, { seen: booting, wanted }, [joining], true);
  const ended = seen({ id: 'a', lacks: 'node', state: 'shutting-down' });
  await deadlines.noteDeaths(session, { seen: ended, wanted }, api as unknown as KubeApi);
  expect(() => deadlines.throwFailures()).toThrow(message);
});
