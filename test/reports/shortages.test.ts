import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { timestampOf } from '../../src/base/timestamp.js';
import { type GameObjects, gameProblems } from '../../src/reports/problems.js';
import type { Refused } from '../../src/reports/refusals.js';
import { type Fleet, type FleetAutoscaler, type GameServer, LABELS } from '../../src/resources/index.js';

const now = Date.UTC(2027, 0, 1);
const metadata = { namespace: 'eu', name: 'arena' };

const fleet = (replicas: number, readyReplicas: number, allocatedReplicas: number, more = {}) => ({
  fleets: [{ metadata, spec: { replicas }, status: { readyReplicas, allocatedReplicas, ...more } } as Fleet],
});
const autoscaler = (status = {}, namespace = 'eu') => ({
  autoscalers: [
    {
      metadata: { namespace, name: 'auto' },
      spec: { fleetName: 'arena', policy: { buffer: { maxReplicas: 5 } } },
      status: { ableToScale: true, lastAppliedPolicy: 'Buffer', ...status },
    } as FleetAutoscaler,
  ],
});
const startingFor = (minutes: number, name = 'arena') => {
  const creationTimestamp = timestampOf(now - minutes * MINUTE);
  const own = { namespace: 'eu', name: 'arena-1', labels: { [LABELS.fleet]: name }, creationTimestamp };
  return { servers: [{ metadata: own, status: { state: 'Scheduled' } } as unknown as GameServer] };
};
const refused = (more: Partial<Refused> = {}) => ({
  refusals: [
    { namespace: 'eu', fleet: 'arena', total: 9, recent: 2, lastAt: '', cause: 'NoneReady', asked: 'a=b', ...more },
  ] satisfies Refused[],
});
const STUCK = { conditions: [{ type: 'Progressing', status: 'False', reason: 'NoFreePort', message: 'No port.' }] };
const AT_MAX = { scalingLimited: true, limitReached: 'maxReplicas' };
const seats = (allocatedCount: number) => ({ lists: { players: { allocatedCount, allocatedCapacity: 20 } } });

const problemsOf = (parts: Partial<GameObjects>[]) =>
  gameProblems(Object.assign({ now, fleets: [], autoscalers: [], servers: [] }, ...parts) as GameObjects);

test.each<[string, ...Partial<GameObjects>[]]>([
  ['a fleet of size 0', fleet(0, 0, 0)],
  ['a fleet of size 0 whose last matches run', fleet(0, 0, 3)],
  ['a fleet that is starting', fleet(2, 0, 0), startingFor(4)],
  ["another fleet's slow server", fleet(2, 0, 0), startingFor(6, 'other')],
  ['a slow server beside a Ready one', fleet(2, 1, 0), startingFor(6)],
  ['a full fleet whose autoscaler is about to grow it', fleet(2, 0, 2), autoscaler()],
  ['a full fleet whose matches have places in a list', fleet(2, 0, 2, seats(19))],
  ['a full fleet whose matches have places for players', fleet(2, 0, 2, { players: { count: 1, capacity: 2 } })],
  ['an autoscaler at its minimum', fleet(5, 5, 0), autoscaler({ scalingLimited: true })],
  ['refusals that have lapsed', fleet(2, 2, 0), refused({ recent: 0 })],
  ['refusals from a fleet that is gone', refused()],
])('%s is no problem', (_, ...parts) => {
  expect(problemsOf(parts)).toEqual([]);
});

test.each<[string, string, string, ...Partial<GameObjects>[]]>([
  ['a full fleet', 'fleet-nothing-ready', '`kube-up scale eu/arena SIZE`', fleet(2, 0, 2)],
  ['one whose matches are full too', 'fleet-nothing-ready', 'kube-up scale', fleet(2, 0, 2, seats(20))],
  [
    "one whose autoscaler is another namespace's",
    'fleet-nothing-ready',
    'kube-up scale',
    fleet(2, 0, 2),
    autoscaler({}, 'us'),
  ],
  [
    'one that a webhook sizes',
    'fleet-nothing-ready',
    'webhook of the autoscaler eu/auto',
    fleet(2, 0, 2),
    autoscaler({ lastAppliedPolicy: 'Chain:a:Webhook' }),
  ],
  [
    'one whose buffer is Reserved',
    'fleet-nothing-ready',
    'Raise bufferSize',
    fleet(4, 0, 2, { reservedReplicas: 2 }),
    autoscaler(),
  ],
  ['a game that never gets Ready', 'fleet-nothing-ready', '`kube-up logs eu/arena-1`', fleet(2, 0, 0), startingFor(6)],
  ['a stuck fleet with nothing Ready', 'fleet-stuck', 'kube-up grow', fleet(2, 0, 0, STUCK), startingFor(6)],
  ['an autoscaler at its maximum', 'autoscaler-at-limit', 'Raise maxReplicas', fleet(5, 1, 4), autoscaler(AT_MAX)],
  ['a refusal by a fleet of size 0', 'allocations-refused', 'kube-up scale', fleet(0, 0, 0), refused()],
  ['a refusal under an autoscaler', 'allocations-refused', 'Raise bufferSize', fleet(4, 2, 2), autoscaler(), refused()],
  ['a refusal while servers start', 'allocations-refused', 'Servers are starting', fleet(2, 0, 0), refused()],
  ['a refusal before it was scaled', 'allocations-refused', 'Ready servers again', fleet(4, 2, 2), refused()],
  ['a refusal with no fleet', 'allocations-refused', 'Apply such a fleet', refused({ fleet: null })],
  ['selectors that fit nothing', 'allocations-refused', 'selectors', fleet(2, 2, 0), refused({ cause: 'NoMatch' })],
  ['servers on closed nodes', 'allocations-refused', 'Uncordon', fleet(2, 2, 0), refused({ cause: 'NotOffered' })],
  ['failed writes', 'allocations-refused', 'logs controller', fleet(2, 2, 0), refused({ cause: 'Error' })],
  [
    'refusals that no controller lets lapse',
    'controller-down',
    'logs controller',
    fleet(2, 2, 0),
    refused(),
    { controller: {} as never },
  ],
])('%s is %s, with the remedy %s', (_, code, remedy, ...parts) => {
  expect(problemsOf(parts)).toMatchObject([{ code, remedy: expect.stringContaining(remedy) }]);
});

test.each<[string, ...Partial<GameObjects>[]]>([
  ['Raise maxReplicas in the autoscaler eu/auto', fleet(2, 0, 2), autoscaler(AT_MAX)],
  ['widen --port-range', fleet(9, 0, 2, STUCK), autoscaler()],
])('a refusal is traced to what holds the fleet back: %s', (remedy, ...parts) => {
  expect(problemsOf([...parts, refused()])[0]).toEqual({
    code: 'allocations-refused',
    subject: 'eu/arena',
    message: '2 allocations from the fleet eu/arena were refused in the last minute: no server was Ready.',
    remedy: expect.stringContaining(remedy),
  });
});

test("a full fleet at its maximum is reported under an earlier release's controller too", () => {
  const remedy = expect.stringContaining('Raise maxReplicas');
  expect(problemsOf([fleet(5, 0, 5), autoscaler({ scalingLimited: true })])).toMatchObject([
    { code: 'fleet-nothing-ready', remedy },
    { code: 'autoscaler-at-limit', remedy },
  ]);
});
