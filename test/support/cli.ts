import { execa } from 'execa';
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packagePath } from '../../src/base/package-files.js';
import { temporaryFolder } from './temporary.js';

export const CLI = packagePath('dist', 'cli.js');

/** A user with an empty home folder, and none of this process's settings or AWS login. */
export async function newUser(variables: Record<string, string> = {}) {
  const home = await temporaryFolder();
  const env = { PATH: process.env.PATH, HOME: home, AWS_EC2_METADATA_DISABLED: 'true', ...variables };
  const options = { cwd: home, extendEnv: false, reject: false, input: '' } as const;
  return {
    home,
    env,
    save: (name: string, content: string | Buffer) => writeFile(join(home, name), content),
    /** Runs the built CLI with no terminal. It resolves whatever the exit code. */
    run: (words: string, more: Record<string, string> = {}) =>
      execa(process.execPath, [CLI, ...words.split(' ').filter(Boolean)], { ...options, env: { ...env, ...more } }),
  };
}

export const readPage = (name: string) => readFileSync(packagePath('docs', name), 'utf8');

export function codeBlocks(markdown: string) {
  return [...markdown.matchAll(/^```(\w*)\n(.*?)^```$/gms)].map(([, language = '', code = '']) => ({ language, code }));
}
