import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, SYSTEM_PATH } from '../programs.js';
import { type CloudRecord, machinesFolder, namesIn } from '../record.js';

/** Exists while the machine runs, and holds the number of its init among the daemon's processes. */
export const pidFile = (machineFolder: string): string => join(machineFolder, 'pid');

export async function runningMachines(record: CloudRecord): Promise<string[]> {
  const folder = machinesFolder(record);
  return (await namesIn(folder)).filter((id) => existsSync(pidFile(join(folder, id))));
}

/** The command with which root runs `words` in a machine: through the daemon's namespaces, then the machine's. */
export function insideMachine(record: CloudRecord, instanceId: string, words: readonly string[]): Command {
  const namespaces = `/proc/${record.daemon?.pid}/ns`;
  const environment = [`PATH=${SYSTEM_PATH}`, 'HOME=/root', 'KUBECONFIG=/etc/kubernetes/admin.conf'];
  return [
    'nsenter',
    ...[`--mount=${namespaces}/mnt`, `--pid=${namespaces}/pid_for_children`, '--'],
    ...[
      'sh',
      '-c',
      'exec nsenter --all --no-fork --target "$(cat "$0")" -- "$@"',
      pidFile(join(machinesFolder(record), instanceId)),
    ],
    // sh makes the fork. nsenter would suspend itself for good when a shutdown suspends its child, and the machine
    // cannot end until that child is reaped.
    ...['/bin/sh', '-c', '"$@"; exit', 'sh'],
    ...['/usr/bin/env', '-i', ...environment, ...words],
  ];
}
