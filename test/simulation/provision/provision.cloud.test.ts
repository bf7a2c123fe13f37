import { afterAll, beforeAll, expect, test } from 'vitest';
import { SECOND } from '../../../src/base/clock.js';
import { simulate } from '../simulate.js';
import type { History, Step } from './histories.js';
import { simulation } from './index.js';

let close: () => Promise<void>;
beforeAll(async () => void (close = await simulation.open!()));
afterAll(() => close());

test('a seeded share of the histories keeps every promise', async () => {
  const coverage = await simulate(simulation, { count: 3, seed: 18 });
  expect(coverage.get('down succeeds')?.histories).toBe(3);
  expect(coverage.has('reply lost: a create')).toBe(true);
});

const hidden = (action: string) => ({ kind: 'invisible', action, lagMs: 40 * SECOND, onlySearches: true }) as const;
const throttled = (action: string) =>
  ({ kind: 'error', action, code: 'RequestLimitExceeded', status: 503, forMs: 35 * SECOND }) as const;

const ALLOCATE = 'AllocateAddress';
const LAUNCH = 'RunInstances';
const GROW = { name: 'grow', to: 2 } as const;

test('an upgrade that is killed half-way is finished by the next, after a grow and the loss of a minion', async () => {
  const counted: string[] = [];
  const steps: Step[] = [
    { commands: [{ name: 'up', to: 1, settings: { kubernetes: '1.33' } }] },
    { commands: [{ name: 'upgrade', mishaps: [{ kind: 'kill', action: 'CreateTags' }] }] },
    { drifts: ['a minion is terminated'], commands: [GROW] },
    { commands: [{ name: 'upgrade' }] },
  ];
  await simulation.play({ steps }, { count: (what) => counted.push(what) });
  expect(counted).toEqual(
    expect.arrayContaining(['an upgrade is left unfinished', 'grow succeeds', 'upgrade succeeds']),
  );
});

// Each of these once broke a promise.
test.each<History & { name: string }>([
  {
    name: 'down waits for an Elastic IP that was made late in a slow up',
    steps: [
      {
        commands: [
          {
            name: 'up',
            mishaps: [throttled('AttachInternetGateway'), hidden(ALLOCATE), { kind: 'ctrl-c', action: ALLOCATE }],
          },
        ],
      },
    ],
  },
  {
    name: 'down waits for the twin of an Elastic IP, though the network looks whole',
    steps: [
      {
        commands: [
          {
            name: 'up',
            mishaps: [
              { kind: 'drop-reply', action: ALLOCATE, times: 1 },
              hidden(ALLOCATE),
              { kind: 'ctrl-c', action: ALLOCATE, skip: 1 },
            ],
          },
        ],
      },
    ],
  },
  {
    name: 'shrink waits for minions whose launch was throttled, and never answered',
    steps: [
      { commands: [{ name: 'up', to: 0 }] },
      {
        commands: [
          { name: 'grow', to: 1, mishaps: [throttled(LAUNCH), hidden(LAUNCH), { kind: 'drop-reply', action: LAUNCH }] },
        ],
      },
      { commands: [{ name: 'shrink', to: 0 }] },
    ],
  },
  {
    name: 'a launch is remembered when its repeat says that one of its instances has died',
    steps: [
      {
        commands: [
          {
            name: 'up',
            to: 2,
            mishaps: [
              { ...hidden(LAUNCH), skip: 1 },
              { kind: 'kill-pending', skip: 1, times: 1 },
              { kind: 'drop-reply', action: LAUNCH, skip: 1 },
            ],
          },
        ],
      },
      { commands: [{ name: 'up' }] },
    ],
  },
  {
    name: 'down removes a minion that someone protected',
    steps: [
      { commands: [{ name: 'up' }] },
      { drifts: ['a minion is protected from termination'], commands: [{ name: 'down' }] },
    ],
  },
  {
    name: 'status straight after two grows waits for the minion that searches show only now and then',
    flickerMs: 40 * SECOND,
    steps: [{ commands: [{ name: 'up', to: 1 }] }, { waitMs: 40 * SECOND, commands: [GROW, GROW] }],
  },
  {
    name: 'status straight after a repair waits for the Elastic IP that searches show only now and then',
    flickerMs: 20 * SECOND,
    steps: [
      { commands: [{ name: 'up', to: 0 }] },
      { waitMs: 60 * SECOND, commands: [{ name: 'status' }] },
      { drifts: ['the Elastic IP is released'], commands: [{ name: 'up' }] },
    ],
  },
  {
    name: 'down straight after a launch removes the data disk that searches show only now and then',
    flickerMs: 40 * SECOND,
    steps: [
      { commands: [{ name: 'up', to: 0, mishaps: [{ kind: 'deny', action: LAUNCH }] }] },
      { waitMs: 60 * SECOND, commands: [{ name: 'up', mishaps: [{ kind: 'ctrl-c', action: LAUNCH }] }] },
    ],
  },
])('$name', async (history) => {
  await expect(simulation.play(history, { count: () => {} })).resolves.toBeUndefined();
});
