import { expect, test } from 'vitest';
import { SECOND } from '../../../src/base/clock.js';
import { REMOVALS, StartFailures } from '../../../src/controller/sets/start-failures.js';
import type { GameServer, GameServerSet, GameServerStatus } from '../../../src/resources/index.js';
import { aServer, HandFedStore } from '../../support/servers.js';
import { VirtualClock } from '../../support/virtual-clock.js';

const set = { metadata: { name: 'set', namespace: 'default', uid: 'set' } } as GameServerSet;
const CRASH = { state: 'Unhealthy', reason: 'GameExited', message: 'Code 3.' } as const;

function watched() {
  const [servers, sets, clock] = [
    new HandFedStore<GameServer>(),
    new HandFedStore<GameServerSet>(),
    new VirtualClock(),
  ];
  const failures = new StartFailures({ servers, sets }, clock);
  sets.put(set);
  /** Makes as many of three servers as are allowed, and takes each through these states. */
  function round(...life: GameServerStatus[]) {
    const { now, againInMs } = failures.permit(set, 3);
    for (let n = 0; n < now; n++) {
      const name = `server-${servers.size}`;
      for (const status of [{ state: 'Scheduled' } as const, ...life]) servers.put(aServer(name, status));
    }
    return { now, againInMs };
  }
  /** Waits out each pause, which must allow one server. Returns their lengths in seconds. */
  async function sevenPauses(...life: GameServerStatus[]) {
    const waits = [];
    for (let n = 0; n < 7; n++) {
      const { againInMs = 0 } = round(...life);
      waits.push(againInMs / SECOND);
      await clock.advance(againInMs);
      expect(round(...life).now).toBe(1);
    }
    return waits;
  }
  return { failures, clock, round, sevenPauses };
}

test('the first deaths are replaced at once, and later ones singly, up to a minute apart', async () => {
  const { failures, clock, round, sevenPauses } = watched();
  expect([round(CRASH).now, failures.causeFor(set), round(CRASH).now]).toEqual([3, undefined, 3]);
  expect(await sevenPauses(CRASH)).toEqual([2, 4, 8, 16, 32, 60, 60]);
  expect(failures.causeFor(set)).toEqual({ reason: 'GameExited', message: 'Code 3.' });

  await clock.advance(60 * SECOND);
  round({ state: 'Ready' });
  expect([round().now, failures.causeFor(set)]).toEqual([3, undefined]);
});

test('the pause doubles with each try, even while the earlier ones are still starting', async () => {
  const { round, sevenPauses } = watched();
  round(CRASH);
  round(CRASH);
  expect(await sevenPauses()).toEqual([2, 4, 8, 16, 32, 60, 60]);
});

test.each<{ rule: string; life: GameServerStatus[]; reason?: string }>([
  { rule: 'a game that shuts down before Ready is failing', life: [{ state: 'Shutdown' }], reason: 'GameShutDown' },
  { rule: 'so is one that never pings', life: [{ state: 'Unhealthy' }], reason: 'Unhealthy' },
  { rule: 'one that dies after Ready is not', life: [{ state: 'Ready' }, CRASH] },
  { rule: 'nor one that found no place', life: [{ ...CRASH, reason: 'PortTaken' }] },
  { rule: 'nor one that its set removed', life: [{ state: 'Shutdown', ...REMOVALS.surplus }] },
])('$rule', ({ life, reason }) => {
  const { failures, round } = watched();
  round(...life);
  round(...life);
  expect(failures.causeFor(set)?.reason).toBe(reason);
});
