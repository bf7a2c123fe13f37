// What the tests use of the host's own programs.
import { findProgram } from '../../src/local/programs.js';
import { runInHelper } from '../../src/local/helper.js';
import { CONTEXT } from './tools.js';

const PACKAGE_OF = {
  ip: 'iproute2',
  curl: 'curl',
  jq: 'jq',
  openssl: 'openssl',
  ps: 'procps',
  sudo: 'sudo',
  chromium: 'chromium',
};

const missing = (): string[] =>
  Object.entries(PACKAGE_OF).flatMap(([program, name]) => (findProgram(program) ? [] : name));

/** Returns the packages that are still missing, as on a host with no apt or no root. */
export async function installHostPrograms(): Promise<string[]> {
  const packages = missing();
  if (packages.length > 0 && findProgram('apt-get')) {
    console.error(`Installing ${packages.join(', ')}`);
    await runInHelper({ kind: 'install-packages', packages }, CONTEXT, { root: true }).catch(console.error);
  }
  return missing();
}
