// What the first release offered, read from its own build.
import { execaSync } from 'execa';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isBuilt } from '../../../src/local/setup/cache.js';
import { FIRST_RELEASE } from '../../support/first-release-build.js';

if (!isBuilt(FIRST_RELEASE)) throw new Error('The first release is not built. Run `npm test -- drill first-release`.');

const read = (path: string) => readFileSync(join(FIRST_RELEASE, path), 'utf8');

export const RELEASED_POLICY: unknown = JSON.parse(read('docs/iam-policy.json'));
export const { version: RELEASED_VERSION } = JSON.parse(read('package.json')) as { version: string };

/** From its help, where a line starts as in `grow [count]` or `local prepare|load|shell`. */
export const RELEASED_COMMANDS = [...read('dist/help.txt').matchAll(/^ {2}(\w[\w-]*)(?: ([\w|]+))?.* {2}\w/gm)].flatMap(
  ([, name, below]) => below?.split('|').map((one) => `${name} ${one}`) ?? [name!],
);

/** Its library's, without the classes of errors. */
export const RELEASED_FUNCTIONS = execaSync({
  cwd: FIRST_RELEASE,
  lines: true,
})`${process.execPath} --eval ${"import('./dist/index.js').then((all) => console.log(Object.keys(all).join('\\n')))"}`.stdout.filter(
  (name) => /^[a-z]/.test(name),
);

const JSON_PROMISES = [
  ...read('test/interfaces/released/json.txt').matchAll(/^(.+) --json(?:<(\w+)>)?(.*): is (.+)$/gm),
];

const kindOf = (value: unknown) => (value === null ? 'null' : Array.isArray(value) ? 'list' : typeof value);

function valuesAt(value: unknown, [step, ...rest]: string[]): unknown[] {
  if (step === undefined) return [value];
  if (typeof value !== 'object' || value === null) return [];
  const next = step === '[]' || step === '*' ? Object.values(value) : [(value as Record<string, unknown>)[step]];
  return next.flatMap((one) => valuesAt(one, rest));
}

/** Those of its promises about a command's `--json` that this output breaks. */
export function brokenPromises(command: string, output: object) {
  return JSON_PROMISES.flatMap(([line, name, variant, path, kinds]) => {
    if (name !== command || (variant && !(variant in output)) || kinds === 'unknown') return [];
    const found = valuesAt(output, path!.match(/\[]|[\w*]+/g) ?? []).map(kindOf);
    return found.filter((kind) => !kinds!.split(' or ').includes(kind)).map((kind) => `${line}, not ${kind}`);
  });
}
