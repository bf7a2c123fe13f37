import { execa } from 'execa';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { chmod, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../src/base/package-files.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { runningRecord } from '../../src/local/clouds.js';
import { runningMachines } from '../../src/local/daemon/inside.js';
import { findCloud, listClouds, removeCloud, startCloud } from '../../src/local/index.js';
import { identify, isAlive } from '../../src/local/processes.js';
import { NOTHING, watchLeftovers } from '../support/leftovers.js';
import { contextFor, openCloud } from '../support/local-cloud.js';
import { LocalCluster } from '../support/local-cluster.js';

function scene(label: string) {
  const cli = new LocalCluster(`${label}-${process.pid}`);
  const context = contextFor(cli.home);
  onTestFinished(async () => {
    await removeCloud(cli.name, context);
    await rm(cli.home, { recursive: true, force: true });
  });
  return { cli, context, name: cli.name };
}

async function cloudWithMachine({ name, context }: ReturnType<typeof scene>) {
  const cloud = await openCloud(name, context);
  const machine = await cloud.launch('#!/bin/sh\necho booted');
  await machine.untilConsole(/booted/);
  return { ...cloud, leftovers: await watchLeftovers(cloud.record) };
}

test('a dead daemon takes its machines along, and the next start clears the rest', async () => {
  const here = scene('dead');
  const { record, leftovers } = await cloudWithMachine(here);
  process.kill(record.daemon!.pid, 'SIGKILL');
  await expect.poll(leftovers).toMatchObject({ processes: [], mounts: [], links: [] });
  expect(await listClouds(here.context.env)).toContainEqual({ name: here.name, running: false, machines: true });
  // Its public addresses must not fall to the host's default route.
  const { stdout } = await execa('ip', ['route', 'show', 'type', 'unreachable']);
  expect(stdout).toContain(`198.18.${record.site!.slot * 4}.0/22`);

  const [first, second] = await Promise.all([1, 2].map(() => startCloud(here.name, here.context)));
  expect(first).toEqual(second);
  expect(record.site!.cgroupFolders.filter((folder) => existsSync(folder))).toEqual([]);
  expect(readdirSync(join(record.folder, 'machines'))).toEqual([]);

  const emptyHome = scene('empty').context;
  expect(await findCloud(here.name, emptyHome.env)).toEqual(first);
  expect(await removeCloud(here.name, emptyHome)).toBe(true);
  expect(await leftovers()).toEqual(NOTHING);
});

test("after a restart of the host, down removes the disks and spares the process that has the daemon's number", async () => {
  const here = scene('restarted');
  const { record, leftovers } = await cloudWithMachine(here);
  process.kill(record.daemon!.pid, 'SIGKILL');
  await rm(`/run/kube-up/${here.name}`, { recursive: true });
  const bystander = execa('sleep', ['600'], { reject: false, detached: true });
  onTestFinished(() => void bystander.kill());
  const { pid, started } = identify(bystander.pid!)!;
  const file = join(record.folder, 'cloud.json');
  const daemon = { pid, started: started.replace(/^[^/]+/, 'an-earlier-boot') };
  await writeFile(file, JSON.stringify({ ...JSON.parse(await readFile(file, 'utf8')), daemon }));

  await here.cli.run(['down', '--yes']);
  expect(await leftovers()).toEqual(NOTHING);
  expect(isAlive({ pid, started })).toBe(true);
});

// The sudo rule and the open folders exist only in this mount namespace.
const AS_NOBODY = `
  set -euo pipefail
  scratch=$(mktemp -d "$KUBE_UP_HOME/../scratch.XXXXXX") && mount -t tmpfs tmpfs "$scratch"
  printf 'Defaults secure_path=/usr/sbin:/usr/bin\\nDefaults !fqdn\\nnobody ALL=(root) NOPASSWD: ALL\\n' | install -m 440 /dev/stdin "$scratch/sudoers"
  mount --bind "$scratch/sudoers" /etc/sudoers
  needed=("$KUBE_UP_CACHE" "$PACKAGE" "$(dirname "$1")")
  for n in 0 1 2; do mkdir "$scratch/$n" && mount --bind "\${needed[n]}" "$scratch/$n"; done
  for n in 0 1 2; do
    for ((depth = 2; depth < 20; depth++)); do
      folder=$(cut -d/ -f-$depth <<<"\${needed[n]}")
      [[ ! -d $folder || $(stat -c %A "$folder") == *[xt] ]] || mount -t tmpfs -o mode=755 tmpfs "$folder"
    done
    mkdir -p "\${needed[n]}" && mount --bind "$scratch/$n" "\${needed[n]}"
  done
  exec setpriv --reuid nobody --regid nogroup --clear-groups "$@"`;

test('down leaves nothing of an up that was killed half-way, for a user who goes through sudo', async () => {
  const { cli, context, name } = scene('sudo');
  await chmod(cli.home, 0o755);
  const home = join(cli.home, 'state');
  await execa('install', ['-d', '-o', 'nobody', home]);
  const env = { ...cli.env, KUBE_UP_HOME: home, PACKAGE: packagePath(), HOME: home };
  const program = ['--mount', 'bash', '-c', AS_NOBODY, 'bash', process.execPath, packagePath('dist', 'cli.js')];
  const asNobody = (...args: string[]) => execa('unshare', [...program, ...args], { env, cwd: home, stdin: 'ignore' });

  const up = asNobody('up', '--yes', '--minions', '0');
  const machine = waitFor('a machine to run', { everyMs: 200, withinMs: 300_000 }, async () => {
    const record = await runningRecord(name, context.env);
    const [id] = record ? await runningMachines(record) : [];
    return record && id ? done({ record, id }) : notYet('none');
  });
  await Promise.race([machine, up]);
  const { record, id } = await machine;
  expect(statSync(`/proc/${up.pid}`).uid).toBe(statSync(home).uid);
  up.kill('SIGKILL');

  const leftovers = await watchLeftovers(record);
  const before = await leftovers();
  for (const kind of ['processes', 'mounts', 'links', 'cgroups', 'files'] as const)
    expect(before[kind], kind).not.toEqual([]);
  expect((await asNobody('local', 'shell', id, '--', 'id', '-u')).stdout).toBe('0');

  await asNobody('down', '--yes', '--force');
  expect(await leftovers()).toEqual(NOTHING);
  expect((await execa('find', [home, '-not', '-user', 'nobody'])).stdout).toBe('');
  await asNobody('down', '--yes');
});
