import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { packagePath } from '../../base/package-files.js';
import { identify, isAlive, ownNetworkNamespace } from '../processes.js';
import { run } from '../programs.js';
import { claimedSlots, cloudFolder, type CloudRecord, logFile, recordsNamed, writeRecord } from '../record.js';
import { helperCommand } from '../root.js';
import type { MachineImage } from '../setup/image.js';
import { freeSlot } from './addresses.js';
import { isCgroupV2, planCgroups } from './cgroups.js';
import { exclusively, removeLeftovers } from './removal.js';
import type { DaemonInput } from './serve.js';

export interface Launch {
  readonly name: string;
  readonly state: string;
  readonly moto: string;
  readonly upstream?: string;
  readonly region?: string;
  /** Absent when only the emulator runs. */
  readonly image?: MachineImage;
  readonly internet: boolean;
}

/** Starts a cloud's daemon unless it has one, after clearing away what an earlier one left. It does not wait for it. */
export function launch(wanted: Launch): Promise<void> {
  const { name, state, upstream, region } = wanted;
  return exclusively(state, async () => {
    if ((await recordsNamed(state, name)).some((record) => isAlive(record.daemon))) return;
    await removeLeftovers(state, name);
    const record: CloudRecord = {
      format: 1,
      name,
      folder: cloudFolder(state, name),
      networkNamespace: ownNetworkNamespace(),
      upstream,
      region,
    };
    // The shell takes moto along if the daemon dies.
    if (!wanted.image) return startDaemon(['sh', '-c', '"$@"; kill -KILL 0', 'sh'], record, wanted);

    const cgroupName = `kube-up-${name}-${randomBytes(4).toString('hex')}`;
    const cgroups = planCgroups(cgroupName);
    const slot = freeSlot(await claimedSlots(), await hostRoutes());
    const site = { slot, cgroupName, cgroupFolders: cgroups.folders, internet: wanted.internet };
    // A slave still sees the host's unmounts, so it keeps no disk of the host's busy.
    const unshare = ['unshare', '--mount', '--propagation', 'slave', ...(isCgroupV2() ? ['--cgroup'] : [])];
    const enter = ['bash', packagePath('templates', 'local', 'enter-namespaces.sh')];
    return startDaemon([...cgroups.prefix, ...unshare, ...enter], { ...record, site }, wanted);
  });
}

async function hostRoutes(): Promise<string[]> {
  const routes = JSON.parse((await run(['ip', '-4', '-json', 'route', 'show', 'table', 'all'])) || '[]') as {
    dst: string;
  }[];
  return routes.map(({ dst }) => dst);
}

async function startDaemon(wrapper: readonly string[], planned: CloudRecord, { moto, image }: Launch): Promise<void> {
  await writeRecord(planned);
  const log = await open(logFile(planned), 'a');
  const [program = '', ...args] = [...wrapper, ...helperCommand('serve')];
  const daemon = spawn(program, args, { cwd: '/', detached: true, stdio: ['pipe', log.fd, log.fd] });
  await once(daemon, 'spawn');
  await log.close();
  const record = { ...planned, daemon: identify(daemon.pid ?? 0) };
  await writeRecord(record);
  // The daemon makes nothing until it has these orders, and ends if we die first. So none runs unrecorded.
  // One that has died already is reported, with its log, by whoever waits for it.
  daemon.stdin?.on('error', () => undefined).end(JSON.stringify({ record, moto, image } satisfies DaemonInput));
  daemon.unref();
}
