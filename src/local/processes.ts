import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { systemCode } from '../base/errors.js';

/** One process for all time: its number may be given to another, but not with the same boot and start. */
export interface ProcessId {
  readonly pid: number;
  readonly started: string;
}

interface ProcessStatus {
  readonly parent: number;
  readonly group: number;
  readonly startTicks: string;
}

function statusOf(pid: number): ProcessStatus | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch {
    return undefined;
  }
  // The program's name comes before these, and may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (fields[0] === 'Z') return undefined;
  return { parent: Number(fields[1]), group: Number(fields[2]), startTicks: fields[19] ?? '' };
}

export function identify(pid: number): ProcessId | undefined {
  const status = statusOf(pid);
  if (!status) return undefined;
  const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return { pid, started: `${boot}/${status.startTicks}` };
}

export const isAlive = (id: ProcessId | undefined): id is ProcessId =>
  id !== undefined && identify(id.pid)?.started === id.started;

/** The other members of the process group that `leader` leads, and its children. */
export function followersOf(leader: ProcessId): ProcessId[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => {
      const status = pid > 0 && pid !== leader.pid ? statusOf(pid) : undefined;
      return status?.group === leader.pid || status?.parent === leader.pid;
    })
    .flatMap((pid) => identify(pid) ?? []);
}

export function signalIfAlive(id: ProcessId | undefined, signal: NodeJS.Signals | number): void {
  try {
    if (isAlive(id)) process.kill(id.pid, signal);
  } catch (error) {
    if (systemCode(error) !== 'ESRCH') throw error;
  }
}

export const ownNetworkNamespace = (): string => readlinkSync('/proc/self/ns/net');
