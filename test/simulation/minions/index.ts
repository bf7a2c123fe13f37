// The real commands against the strict front, with machines that boot into a model of the cluster.
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAuthority, type Identity } from '../../../src/base/certificates.js';
import { DAY, SECOND } from '../../../src/base/clock.js';
import { TestCloud } from '../../support/cloud.js';
import { byId } from '../provision/account.js';
import { inTime } from '../provision/playing.js';
import type { Observer, Simulation } from '../simulate.js';
import { histories, type History } from './histories.js';
import type { Traits } from './model/cluster.js';
import { Play } from './play.js';

const TRAITS: Traits = { bootMs: 2 * SECOND, agentMs: SECOND, idleServers: 1, watches: 'late' };

const cloud = new TestCloud();
let authority: Identity;
let home: string;

async function playHistory({ traits, steps, endsWithDown, flickerMs = 0 }: History, observer: Observer) {
  const play = new Play(cloud, { ...TRAITS, ...traits }, { authority, home }, observer);
  try {
    await play.begin(flickerMs);
    const before = [...byId(await cloud.snapshot()).keys()];
    for (const step of steps) await play.step(step);
    if (!endsWithDown) return;
    const [down] = await play.step({ commands: [{ name: 'down' }] });
    if (!down?.report) await play.step({ commands: [{ name: 'down', force: true }] });
    assert.deepEqual([...byId(await cloud.snapshot()).keys()], before, 'down left something');
  } finally {
    await play.end();
  }
}

export const simulation: Simulation<History> = {
  name: 'minions',
  histories,
  play: (history, observer) => inTime(playHistory(history, observer)),
  async open() {
    authority = await createAuthority('cluster', { now: Date.now(), lifetimeMs: 30 * DAY });
    home = await mkdtemp(join(tmpdir(), 'kube-up-test-'));
    await cloud.start();
    return () => cloud.stop().finally(() => rm(home, { recursive: true, force: true }));
  },
};
