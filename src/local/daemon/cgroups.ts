import { existsSync, readFileSync } from 'node:fs';
import { readdir, rmdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { MINUTE } from '../../base/clock.js';
import { systemCode } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';

const ROOT = '/sys/fs/cgroup';
const KUBELET_CONTROLLERS = ['cpu', 'cpuset', 'memory', 'pids'];

const read = (path: string): string => readFileSync(path, 'utf8');
export const isCgroupV2 = (): boolean => existsSync(join(ROOT, 'cgroup.controllers'));
const hasSystemd = (): boolean => existsSync('/run/systemd/system');

/** A process's cgroup in each hierarchy, as a folder, from its `cgroup` and `mountinfo` files in /proc. */
export function cgroupFoldersOf(membership: string, mountInfo: string): string[] {
  const mounts = mountInfo.split('\n').map((line) => {
    const [, , , root = '', point = ''] = line.split(' ');
    const [type, , options = ''] = line.split(' - ')[1]?.split(' ') ?? [];
    return { root, point, type, options: options.split(',') };
  });
  return membership.split('\n').flatMap((line) => {
    const [, controller, path = ''] = /^\d+:([^:,]*)[^:]*:(.*)$/.exec(line) ?? [];
    if (controller === undefined) return [];
    const mount = mounts.find(
      ({ point, type, options }) =>
        point.startsWith(ROOT) && (controller ? type === 'cgroup' && options.includes(controller) : type === 'cgroup2'),
    );
    // In a container the mount may show only a part of the hierarchy.
    return mount ? join(mount.point, path.startsWith(mount.root) ? path.slice(mount.root.length) : path, '.') : [];
  });
}

const ownFolders = (): string[] => cgroupFoldersOf(read('/proc/self/cgroup'), read('/proc/self/mountinfo'));

/** The system's slices around a cgroup, outermost first. Those below a unit belong to a user's own systemd. */
export function slicesAround(folder: string): string[] {
  const parts = folder.slice(ROOT.length).split('/').filter(Boolean);
  const firstUnit = parts.findIndex((part) => !part.endsWith('.slice'));
  const slices = firstUnit < 0 ? parts : parts.slice(0, firstUnit);
  return slices.length > 0 ? slices : ['system.slice'];
}

const lacksControllers = (file: string): string[] =>
  KUBELET_CONTROLLERS.filter((name) => !read(file).split(/\s/).includes(name));

function nearestDelegatingFolder(): string | undefined {
  for (let folder = ownFolders()[0] ?? ROOT; folder.startsWith(ROOT); folder = dirname(folder)) {
    if (lacksControllers(join(folder, 'cgroup.subtree_control')).length === 0) return folder;
  }
  return undefined;
}

export function cgroupProblem(): string | undefined {
  if (/ \/sys\/fs\/cgroup(\/memory)? cgroup2? ro\b/.test(read('/proc/self/mounts'))) return `${ROOT} is read-only.`;
  const lacking = isCgroupV2()
    ? lacksControllers(join(ROOT, 'cgroup.controllers'))
    : KUBELET_CONTROLLERS.filter((name) => !existsSync(join(ROOT, name)));
  if (lacking.length > 0) return `The kubelet needs cgroup controllers that are off here: ${lacking.join(', ')}.`;
  if (isCgroupV2() && !hasSystemd() && !nearestDelegatingFolder()) {
    return `No cgroup around this process hands out ${KUBELET_CONTROLLERS.join(', ')}, and there is no systemd to ask for one.`;
  }
  return undefined;
}

export interface CgroupPlan {
  readonly folders: readonly string[];
  /** Put before a command, runs it where the machines' cgroups will nest. */
  readonly prefix: readonly string[];
}

/**
 * In cgroup v1 the machines nest directly under the caller. In v2 a cgroup that holds processes cannot hand out
 * controllers, so they go under the nearest one that can: with systemd, the caller's slice.
 */
export function planCgroups(name: string): CgroupPlan {
  if (!isCgroupV2()) return { folders: ownFolders().map((folder) => join(folder, name)), prefix: [] };
  if (hasSystemd()) {
    const slices = slicesAround(ownFolders()[0] ?? ROOT);
    const scope = ['--scope', '--quiet', '--collect', '--property=Delegate=yes', '--property=TasksMax=infinity'];
    return {
      folders: [join(ROOT, ...slices, `${name}.scope`)],
      prefix: ['systemd-run', ...scope, `--unit=${name}`, `--slice=${slices.at(-1)}`, '--'],
    };
  }
  const folder = join(nearestDelegatingFolder() ?? ROOT, name);
  return { folders: [folder], prefix: ['sh', '-c', 'mkdir "$0" && echo $$ >"$0/cgroup.procs" && exec "$@"', folder] };
}

async function deepestFirst(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  if (!entries) return [];
  const below = await Promise.all(
    entries.filter((entry) => entry.isDirectory()).map(({ name }) => deepestFirst(join(folder, name))),
  );
  return [...below.flat(), folder];
}

/** In cgroup v1 not even SIGKILL ends a frozen process, and runc freezes a container while it changes its limits. */
export async function thaw(folders: readonly string[]): Promise<void> {
  for (const top of folders.filter((folder) => existsSync(join(folder, 'freezer.state')))) {
    for (const folder of await deepestFirst(top))
      await writeFile(join(folder, 'freezer.state'), 'THAWED').catch(() => undefined);
  }
}

export function removeCgroups(folders: readonly string[]): Promise<void> {
  return waitFor("the machines' cgroups to empty", { everyMs: 100, withinMs: MINUTE }, async () => {
    await thaw(folders);
    for (const folder of (await Promise.all(folders.map(deepestFirst))).flat()) {
      try {
        await rmdir(folder);
      } catch (error) {
        if (systemCode(error) === 'EBUSY') return notYet(`${folder} is in use`);
        if (systemCode(error) !== 'ENOENT') throw error;
      }
    }
    return done(undefined);
  });
}
