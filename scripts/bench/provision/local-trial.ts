// One life of a cluster on the local cloud, through the built CLI.
import assert from 'node:assert/strict';
import { SECOND } from '../../../src/base/clock.js';
import { done, notYet, waitFor } from '../../../src/base/wait.js';
import { runningRecord } from '../../../src/local/clouds.js';
import type { UpReport } from '../../../src/reports/types.js';
import { NOTHING, watchLeftovers } from '../../../test/support/leftovers.js';
import { LocalCluster, minionsOf } from '../../../test/support/local-cluster.js';
import { play } from '../../../test/support/player.js';
import { timed, type Timing } from './stopwatch.js';

export type LocalTrial = Readonly<Record<'up' | 'grow' | 'down', Timing>>;

async function upAndPlay(cluster: LocalCluster): Promise<void> {
  const { example, problems } = await cluster.json<UpReport>(['up', '--yes', '--example']);
  assert.deepEqual(problems, []);
  const [server] = example;
  assert.ok(server?.address && server.ports[0], 'up names no game server');
  const [address, { port }] = [server.address, server.ports[0]];
  const answer = await waitFor('the game to answer', { everyMs: 0, withinMs: 30 * SECOND }, async () => {
    const text = await play(address, port, 'hello', SECOND / 4);
    return text ? done(text) : notYet('silence');
  });
  assert.equal(answer, `${server.name}: hello`);
}

async function growByOne(cluster: LocalCluster): Promise<void> {
  const report = await cluster.json(['grow', '--yes']);
  assert.deepEqual(report.problems, []);
  assert.equal(minionsOf(report).filter(({ ready }) => ready).length, 3);
}

export async function localTrial(name: string): Promise<LocalTrial> {
  const cluster = new LocalCluster(name);
  try {
    const up = await timed(() => upAndPlay(cluster));
    const grow = await timed(() => growByOne(cluster));
    const record = await runningRecord(name, cluster.env);
    assert.ok(record);
    const leftovers = await watchLeftovers(record);
    const down = await timed(() => cluster.run(['down', '--yes']));
    assert.deepEqual(await leftovers(), NOTHING);
    return { up, grow, down };
  } finally {
    await cluster.down();
  }
}
