import { lstatSync } from 'node:fs';
import { access, constants, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { replaceFile } from '../../base/files.js';

/** Checks the place now, before a former grant is revoked, and returns what writes there. */
export async function kubeconfigWriter(path: string, overwrites: boolean): Promise<(text: string) => Promise<void>> {
  const remedy = 'Name another file with --out.';
  await access(`${dirname(path)}/`, constants.W_OK).catch((cause: unknown) => {
    throw new UsageError(`${dirname(path)} is not a folder that you can write to.`, { cause, remedy });
  });
  const present = lstatSync(path, { throwIfNoEntry: false });
  if (present?.isFile() === false || /[/\\]$/.test(path))
    throw new UsageError(`${path} is not a plain file.`, { remedy });
  if (present && !overwrites) {
    throw new UsageError(`${path} already exists.`, {
      remedy: `${remedy} --force overwrites it, and replaces the grant.`,
    });
  }
  return (text) => (overwrites ? replaceFile(path, text) : writeFile(path, text, { flag: 'wx', mode: 0o600 }));
}
