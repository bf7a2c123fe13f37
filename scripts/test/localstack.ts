// LocalStack, from PyPI, in a Python environment of its own.
import { execa } from 'execa';
import { join } from 'node:path';
import { MINUTE } from '../../src/base/clock.js';
import { readIfPresent, replaceFile } from '../../src/base/files.js';

const REQUIREMENTS = [
  // The last release that needs no account. EC2, SSM and STS need no more than its base.
  'localstack-core[base-runtime]==4.14.0',
  'moto-ext==5.1.24',
  // It sets no upper bound on these, and does not start with their later releases.
  'cbor2==5.8.0',
  'localstack-twisted==25.5.0',
  'pyopenssl==25.3.0',
];

/** Does nothing if the folder already holds this very set. */
export async function installLocalStack(python: string, folder: string): Promise<void> {
  const receipt = join(folder, 'installed.txt');
  const wanted = [python, ...REQUIREMENTS].join('\n');
  if ((await readIfPresent(receipt)) === wanted) return;
  const run = execa({ timeout: 10 * MINUTE });
  await run(python, ['-m', 'venv', '--clear', folder]);
  await run(join(folder, 'bin', 'python'), ['-m', 'pip', 'install', '--quiet', '--no-compile', ...REQUIREMENTS]);
  await replaceFile(receipt, wanted, 0o644);
}
