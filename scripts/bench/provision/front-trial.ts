// One `up` and `down` by the built CLI, on the real clock, against a front and an emulator of its own.
import { execa } from 'execa';
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { podCidrOf } from '../../../src/base/cidr.js';
import { MINUTE, systemClock } from '../../../src/base/clock.js';
import { packagePath } from '../../../src/base/package-files.js';
import { resolveSettings } from '../../../src/config/index.js';
import type { CallRecord } from '../../../src/local/front/index.js';
import type { Snapshot } from '../../../test/support/cloud-snapshot.js';
import { TestCloud } from '../../../test/support/cloud.js';
import { timed, type Timing } from './stopwatch.js';

export interface FrontTrial {
  readonly minions: number;
  readonly up: Timing;
  /** Those of `up`. */
  readonly calls: readonly CallRecord[];
}

function checkWiring({ instances, routeTables }: Snapshot, minions: number): void {
  const wired = instances.filter(
    ({ State, SourceDestCheck }) => State?.Name === 'running' && SourceDestCheck === false,
  );
  assert.deepEqual([instances.length, wired.length], [minions + 1, minions + 1], 'instances, and those wired');
  const ranges = resolveSettings({});
  const routes = routeTables.flatMap(({ Routes = [] }) => Routes).filter(({ GatewayId }) => !GatewayId);
  assert.deepEqual(
    routes.map((route) => `${route.DestinationCidrBlock} ${route.InstanceId} ${route.State}`).sort(),
    instances.map((one) => `${podCidrOf(one.PrivateIpAddress ?? '', ranges)} ${one.InstanceId} active`).sort(),
  );
}

export async function frontTrial(minions: number, bootMs: number): Promise<FrontTrial> {
  // Searches do not lag, since the floor has no such term.
  const delays = { bootMs, haltMs: 0, visibleAfterMs: 0, lingerMs: 0 };
  const cloud = new TestCloud({ ...delays, clock: systemClock, emptyPages: false });
  const home = await mkdtemp(join(tmpdir(), 'kube-up-bench-'));
  const kubeUp = (...words: string[]): Promise<unknown> => {
    const place = ['--endpoint', cloud.endpoint, '--region', cloud.region];
    const options = { cwd: home, env: { KUBE_UP_HOME: home }, input: '', timeout: 15 * MINUTE };
    return execa(process.execPath, [packagePath('dist', 'cli.js'), ...words, ...place, '--yes'], options);
  };
  try {
    await cloud.start();
    await cloud.reset();
    // This also has the emulator load its code before the clock starts.
    const empty = await cloud.snapshot();
    const up = await timed(() => kubeUp('up', '--minions', String(minions)));
    const calls = [...cloud.calls];
    checkWiring(await cloud.snapshot(), minions);
    await kubeUp('down');
    assert.deepEqual(await cloud.snapshot(), empty);
    return { minions, up, calls };
  } finally {
    await cloud.stop();
    await rm(home, { recursive: true, force: true });
  }
}
