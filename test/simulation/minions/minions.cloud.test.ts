import { afterAll, beforeAll, expect, test } from 'vitest';
import { SECOND } from '../../../src/base/clock.js';
import type { History, Step } from './histories.js';
import { simulation } from './index.js';

let close: () => Promise<void>;
beforeAll(async () => void (close = await simulation.open!()));
afterAll(() => close());

const up = (to: number): Step => ({ commands: [{ name: 'up', to }] });
const growTo = (to: number) => [{ name: 'grow', to }] as const;
const shrinkToNone = [{ name: 'shrink', to: 0, deadlineMs: 2 * SECOND }] as const;
const killedAt = (action: string) => [{ kind: 'kill', action }] as const;

/** The one minion is left draining, for the sake of its match. */
const drainingFor = (event: 'a short match starts' | 'a long match starts'): Step[] => [
  up(1),
  { before: [{ event }], commands: shrinkToNone },
];

// `reaches` shows that the history got to the moment that it is about.
test.each<History & { name: string; reaches: string }>([
  {
    name: 'a minion that has joined, and lost its route, gets it back before it is admitted',
    reaches: "a minion's route is deleted",
    steps: [
      { commands: [{ name: 'up', to: 1, mishaps: killedAt('PUT certificatesigningrequests') }] },
      { before: [{ event: "a minion's route is deleted" }], commands: [{ name: 'up' }] },
    ],
  },
  {
    name: 'neither up, shrink nor down ends a silent minion that plays a match unseen',
    reaches: 'termination by down --force, with a match',
    endsWithDown: true,
    steps: [
      up(1),
      {
        before: [{ event: 'a kubelet hangs, and a game there starts a match unseen' }],
        waitMs: 45 * SECOND,
        commands: [{ name: 'up' }],
      },
      { commands: shrinkToNone },
    ],
  },
  {
    name: 'grow does not take back a minion that hangs',
    reaches: 'a kubelet hangs',
    steps: [
      ...drainingFor('a long match starts'),
      { before: [{ event: 'a kubelet hangs' }], waitMs: 45 * SECOND, commands: growTo(1) },
    ],
  },
  {
    name: 'grow does not take back a minion that gets a spot notice during a slow launch',
    reaches: 'a minion gets a spot notice',
    steps: [
      ...drainingFor('a long match starts'),
      {
        commands: [
          {
            name: 'grow',
            to: 2,
            mishaps: [
              { kind: 'error', action: 'RunInstances', code: 'RequestLimitExceeded', status: 503, forMs: 5 * SECOND },
            ],
          },
        ],
        during: [{ event: 'a minion gets a spot notice', at: 'RunInstances' }],
      },
    ],
  },
  {
    name: 'grow does not count on a minion that has just said that it is not Ready',
    reaches: 'grow succeeds',
    steps: [
      up(1),
      { before: [{ event: 'a kubelet says that it is not Ready' }], waitMs: 45 * SECOND, commands: growTo(2) },
    ],
  },
  {
    name: 'shrink withdraws the token of a minion that it removes before it has joined',
    reaches: 'termination by shrink',
    steps: [
      up(0),
      { commands: [{ name: 'grow', to: 1, mishaps: killedAt('APPLY secrets') }] },
      { commands: shrinkToNone },
    ],
  },
  {
    name: 'grow waits for the agent of a minion that another grow took back',
    reaches: 'take-back',
    traits: { agentMs: 15 * SECOND },
    steps: [
      ...drainingFor('a short match starts'),
      {
        waitMs: 35 * SECOND,
        commands: [{ name: 'grow', to: 1, mishaps: [{ kind: 'ctrl-c', action: 'PATCH nodes' }] }],
      },
      { commands: growTo(1) },
    ],
  },
  {
    name: 'up replaces a hung minion at once, and removes it if it held no server',
    reaches: 'up meets a hung minion that is empty',
    traits: { idleServers: 0, bootMs: 20 * SECOND },
    steps: [up(1), { before: [{ event: 'a kubelet hangs' }], waitMs: 45 * SECOND, commands: [{ name: 'up' }] }],
  },
  {
    name: 'a shrink that could not cordon under its lock stops, since it could not tell a take-back later',
    reaches: 'shrink fails',
    steps: [
      up(1),
      {
        commands: [{ name: 'shrink', to: 0, deadlineMs: 60 * SECOND }],
        during: [{ event: 'the API server answers 503 for 20 s', at: 'PutParameter', skip: 1 }],
      },
    ],
  },
])('$name', async ({ reaches, ...history }) => {
  const reached = new Set<string>();
  await simulation.play(history, { count: (what) => reached.add(what) });
  expect(reached).toContain(reaches);
});

test('a hung minion that cannot be terminated does not keep its replacement from joining', async () => {
  const before = [{ event: 'a minion is protected from termination' }, { event: 'a kubelet hangs' }] as const;
  const steps = [up(1), { before, waitMs: 45 * SECOND, commands: [{ name: 'up' }] } as const];
  const counted: string[] = [];
  await simulation.play({ traits: { idleServers: 0 }, steps }, { count: (what) => counted.push(what) });
  expect(counted).toContain('up fails');
  expect(counted.filter((what) => what === 'admission')).toHaveLength(3);
});
