import { stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { KubeUpError, messageOf } from '../../base/errors.js';
import { shellQuote } from '../../base/text.js';
import { startEmulator } from '../emulator.js';
import { startFront } from '../front/index.js';
import { isRoot } from '../root.js';
import { type CloudRecord, writeRecord } from '../record.js';
import type { MachineImage } from '../setup/image.js';
import { openDatacenter } from './machines.js';

export interface Orders {
  readonly record: CloudRecord;
  readonly moto: string;
  readonly image?: MachineImage;
}

function log(error: unknown): void {
  const output = error instanceof KubeUpError && error.output ? `\n${error.output}` : '';
  process.stderr.write(`${new Date().toISOString()} ${messageOf(error)}${output}\n`);
}

/** Runs until it is killed. It tidies nothing: what it made ends with its namespaces, or is listed in its record. */
export async function serve({ record, moto, image }: Orders): Promise<void> {
  const [emulator, datacenter] = await Promise.all([
    record.upstream ?? startMoto(moto, record.folder),
    image && record.site && openDatacenter({ record, site: record.site, image, onError: log }),
  ]);
  const { endpoint } = await startFront({ emulator, datacenter, onError: log });
  await writeRecord({ ...record, endpoint });
}

async function startMoto(moto: string, folder: string): Promise<string> {
  const onExit = (error: unknown): void => {
    log(error);
    // The records went with it. A cloud that is plainly dead is cleared by the next `up` or `down`.
    process.exit(1);
  };
  return (await startEmulator({ program: await asCallerOfSudo(moto, folder), onExit })).endpoint;
}

/** moto needs no root, and as root it would leave root's files among the user's. */
async function asCallerOfSudo(program: string, folder: string): Promise<string> {
  const { SUDO_UID: user, SUDO_GID: group } = process.env;
  if (!isRoot() || !user || !group || (await stat(program)).uid !== Number(user)) return program;
  const wrapper = join(folder, 'moto');
  const command = ['setpriv', '--reuid', user, '--regid', group, '--init-groups', '--reset-env', program];
  await writeFile(wrapper, `#!/bin/sh\nexec ${command.map(shellQuote).join(' ')} "$@"\n`, { mode: 0o700 });
  return wrapper;
}
