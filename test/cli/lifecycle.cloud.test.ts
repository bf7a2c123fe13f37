import { describe, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/base/clock.js';
import * as library from '../../src/index.js';
import { newUser } from '../support/cli.js';
import { useCloud } from '../support/cloud.js';
import { temporaryFolder } from '../support/temporary.js';

const cloud = useCloud({ clock: systemClock, bootMs: 50, haltMs: 50, visibleAfterMs: 0, lingerMs: 0 });

const operator = () =>
  newUser({ AWS_ENDPOINT_URL: cloud.endpoint, AWS_ACCESS_KEY_ID: 'testing', AWS_SECRET_ACCESS_KEY: 'testing' });
const minionsIn = ({ nodes }: { nodes: readonly { role: string }[] }) =>
  nodes.filter(({ role }) => role === 'minion').length;
const minionsPrinted = ({ stdout }: { stdout: string }) => minionsIn(JSON.parse(stdout) as library.StatusReport);

describe('the command line', () => {
  test('only --yes itself spends: not a dry run, a missing terminal, a file or a variable set to false', async () => {
    const [user, before] = [await operator(), await cloud.snapshot()];
    const dry = await user.run('up --dry-run --yes');
    expect(dry).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/2 minions[^]*nothing was changed/) });
    await user.save('.env', 'KUBE_UP_YES=true\n');
    expect(await user.run('')).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/ignored[^]*Add --yes/) });
    expect((await user.run('up', { KUBE_UP_YES: 'false' })).exitCode).toBe(2);
    expect(await cloud.snapshot()).toEqual(before);
  });

  test('up, grow, a file that undoes nothing, status, settings, list and down', async () => {
    const [user, before] = [await operator(), await cloud.snapshot()];
    await user.save('kube-up.yaml', 'name: studio\nminions: 1\n');
    const created = await user.run('--yes --verbose --port-range 9000-9010');
    expect(created.stdout).toMatch(/1 master and 1 minion\.\nAn emulator keeps only records[^]*Skipped: /);
    expect(created.stderr).toMatch(/^ec2:RunInstances ok in \d+ms, request [\w-]{8,}$/m);

    const colleague = await operator();
    expect(minionsPrinted(await colleague.run('--name studio grow 2 --yes --json'))).toBe(3);
    const again = await user.run('up --json');
    expect(minionsPrinted(again)).toBe(3);
    expect(again.stderr).toContain('keeps its size of 3');

    const status = await user.run('status --json');
    expect(status.exitCode).toBe(0);
    expect(JSON.parse(status.stdout)).toMatchObject({ name: 'studio', endpoint: cloud.endpoint, problems: [] });
    expect(JSON.parse((await user.run('settings --json --disk-gb 40')).stdout).settings).toMatchObject({
      name: { value: 'studio', from: 'kube-up.yaml:1' },
      minions: { value: 3, from: 'cluster' },
      portRange: { value: '9000-9010', from: 'cluster' },
      diskGb: { value: 40, from: '--disk-gb' },
      endpoint: { from: 'AWS_ENDPOINT_URL' },
    });
    expect((await user.run('list')).stdout).toMatch(/^studio +us-east-1 +running +3$/m);

    const { id } = (JSON.parse(status.stdout) as library.StatusReport).nodes[1]!;
    await cloud.ec2.modifyInstanceAttribute({ InstanceId: id, SourceDestCheck: { Value: true } });
    const sick = await user.run('status');
    expect(sick).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/1 problem:\n.*\n.*`node \S+ up`/) });

    expect((await user.run('down')).exitCode).toBe(2);
    expect((await user.run('teardown', { KUBE_UP_YES: '1' })).stdout).toContain('Removed the cluster studio');
    expect(await cloud.snapshot()).toEqual(before);
    expect((await user.run('down --region eu-west-1')).stdout).toMatch(/Found nothing .* in eu-west-1/);
  });

  test('Ctrl-C stops up with a way on and a way out, and the next command is not locked out', async () => {
    await cloud.reset({ bootMs: 600_000 });
    const [user, before] = [await operator(), await cloud.snapshot()];
    const running = user.run('up --yes --name studio');
    await expect.poll(() => cloud.calls.some(({ action }) => action === 'RunInstances')).toBe(true);
    running.kill('SIGINT');
    const { exitCode, stderr } = await running;
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/`node \S+ down --name studio`/);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect((await user.run('down --yes --name studio')).exitCode).toBe(0);
    expect(await cloud.snapshot()).toEqual(before);
  });
});

describe('the library', () => {
  type Changing = 'up' | 'grow' | 'shrink' | 'replace' | 'upgrade' | 'restore' | 'link' | 'unlink' | 'down';
  const cases = (call: Changing, option: string, values: unknown[]) =>
    values.map((value): [Changing, string, unknown] => [call, option, value]);
  const target = async () => ({
    endpoint: cloud.endpoint,
    credentials: cloud.credentials,
    home: await temporaryFolder(),
  });

  test('runs the whole life of a cluster, with events, and prints nothing', async () => {
    const printed = [vi.spyOn(process.stdout, 'write'), vi.spyOn(process.stderr, 'write'), vi.spyOn(console, 'log')];
    const events: library.ProgressEvent[] = [];
    const cluster = { ...(await target()), onProgress: (event: library.ProgressEvent) => events.push(event) };
    expect(minionsIn(await library.up({ ...cluster, minions: 1 }))).toBe(1);
    expect(minionsIn(await library.grow({ ...cluster, to: 3 }))).toBe(3);
    expect(minionsIn(await library.shrink(cluster))).toBe(2);
    await expect(library.down({ ...cluster, confirm: async () => false })).rejects.toThrow('Nothing was');
    expect((await library.down(cluster)).found).toBe(true);
    expect((await library.status(cluster)).exists).toBe(false);
    expect(events.map(({ kind }) => kind)).toEqual(expect.arrayContaining(['started', 'done', 'skipped', 'debug']));
    expect(printed.flatMap((spy) => spy.mock.calls as unknown[])).toEqual([]);
  });

  test.each<[Changing, string, unknown]>([
    ...(['shrink', 'replace'] as const).flatMap((call) => cases(call, 'nodes', [[], null, new Set(['i-1'])])),
    ...(['shrink', 'replace', 'upgrade'] as const).flatMap((call) => cases(call, 'deadlineMs', [NaN, -1, null, '60'])),
    ...(['shrink', 'replace', 'upgrade', 'down', 'unlink'] as const).flatMap((call) => cases(call, 'force', ['false'])),
    ...(['up', 'grow', 'restore', 'link', 'down'] as const).flatMap((call) => cases(call, 'dryRun', [''])),
    ['up', 'internet', 'false'],
    ['down', 'keepBackups', ''],
    ['unlink', 'incoming', 'false'],
    ['upgrade', 'image', ''],
    ['upgrade', 'kubernetes', null],
    ['restore', 'backup', null],
  ])('%s refuses %s: %o before any call', async (call, option, value) => {
    await expect(library[call]({ ...(await target()), [option]: value } as never)).rejects.toMatchObject({
      name: 'UsageError',
      message: expect.stringMatching(`^${option}: expected`),
    });
    expect(cloud.calls).toEqual([]);
  });

  test('rejects a bad option before any call, and stops at a signal', async () => {
    await expect(library.up({ ...(await target()), name: 'Not OK' })).rejects.toBeInstanceOf(library.UsageError);
    await expect(library.grow({ ...(await target()), count: 0.5 })).rejects.toBeInstanceOf(library.UsageError);
    expect(cloud.calls).toEqual([]);
    const stop = new AbortController();
    const onProgress = ({ kind }: library.ProgressEvent) => kind === 'done' && stop.abort();
    await expect(library.up({ ...(await target()), signal: stop.signal, onProgress })).rejects.toThrow();
    expect(cloud.calls.map(({ action }) => action)).not.toContain('RunInstances');
  });
});
