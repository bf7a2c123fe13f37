import { constants, copyFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { MINUTE } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { run } from '../programs.js';
import { imagesFolder, recordsNamed } from '../record.js';
import { insideMachine, runningMachines } from './inside.js';

/** Puts an archive where every machine sees it and loads it at boot, and has the running ones load it now. */
export async function addImage(state: string, name: string, file: string): Promise<void> {
  const [record] = await recordsNamed(state, name);
  if (!record) throw new KubeUpError(`The local cluster ${name} has gone.`);
  // Machines load in the order of the names, so the latest image of a tag wins.
  const archive = join(imagesFolder(record), `${Date.now()}-${process.pid}.tar`);
  await copyFile(file, `${archive}.part`, constants.COPYFILE_FICLONE);
  await rename(`${archive}.part`, archive);
  for (const id of await runningMachines(record)) {
    try {
      await run(insideMachine(record, id, ['bash', '/usr/local/lib/kube-up/load-images.sh']), {
        withinMs: 30 * MINUTE,
      });
    } catch (cause) {
      await rm(archive);
      throw new KubeUpError(`${id} could not load ${file}.`, {
        output: cause instanceof KubeUpError ? cause.output : undefined,
        remedy: 'Check that it is an image for linux/amd64, saved with its name.',
      });
    }
  }
}
