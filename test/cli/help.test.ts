import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { packagePath, packageVersion } from '../../src/base/package-files.js';
import { COMMANDS } from '../../src/cli/commands/index.js';
import { buildProgram, FLAG_VARIABLES } from '../../src/cli/program.js';
import { CATALOG, flagOf, SETTING_KEYS } from '../../src/config/catalog.js';
import { resolveSettings } from '../../src/config/index.js';
import { parseSettingsFile, settingsInEnvFile } from '../../src/config/sources.js';
import { codeBlocks, newUser, readPage } from '../support/cli.js';

const REFERENCE = readPage('commands.md');

const sectionOf = (heading: string) =>
  REFERENCE.split(/^#{2,3} /m).find((part) => part.startsWith(`${heading}\n`)) ?? '';

/** `-f, --file <path> a manifest…`, from the rows of a table. */
const documentedFlags = (markdown: string) =>
  [...markdown.matchAll(/^\| `(-.*?)` +\| (.*?) +\|$/gm)].map(([, flag, about]) =>
    `${flag} ${about}`.replaceAll('`', ''),
  );

/** The same, from under one heading of a command's --help. */
function flagsInHelp(name: string, heading: string) {
  const parser = name.split(' ').reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word)!,
    buildProgram(async () => undefined),
  );
  const part =
    parser
      .helpInformation()
      .split('\n\n')
      .find((text) => text.startsWith(heading)) ?? '';
  const flags = part.split(/\n {2}(?=-)/).slice(1);
  return flags.map((text) => text.replace(/\s+/g, ' ').trim()).filter((text) => !/--(help|version)\b/.test(text));
}

describe('the reference', () => {
  test('has a section for each command, and for no other', () => {
    expect(REFERENCE.match(/(?<=^### ).*/gm)).toEqual(COMMANDS.map(({ name }) => name));
  });

  test.each(COMMANDS)('says of $name what its --help says', ({ name, operands, summary }) => {
    expect(sectionOf(name).replaceAll('\n', ' ')).toContain(
      `\`${['kube-up', name, operands].join(' ').trim()}\`: ${summary}.`,
    );
    expect(documentedFlags(sectionOf(name))).toEqual(flagsInHelp(name, 'Options:'));
  });

  test('has the flags of every command', () => {
    expect(documentedFlags(sectionOf('Flags of every command'))).toEqual(flagsInHelp('status', 'Global Options:'));
  });

  test('has every setting, and up has a flag for each', () => {
    const page = readPage('settings.md').replace(/ +/g, ' ');
    const flags = [...flagsInHelp('up', 'Settings:'), ...flagsInHelp('up', 'Global Options:')].join(' ');
    expect(SETTING_KEYS.filter((key) => !page.includes(`| \`${key}\` | ${CATALOG[key].about} |`))).toEqual([]);
    expect(SETTING_KEYS.filter((key) => !flags.includes(`${flagOf(key)} `))).toEqual(['groups']);
  });

  test("the settings page's example and .env.example are valid", () => {
    const [example] = codeBlocks(readPage('settings.md'));
    expect(resolveSettings(parseSettingsFile(example!.code, 'kube-up.yaml')).groups).toHaveLength(2);
    const uncommented = readFileSync(packagePath('.env.example'), 'utf8').replace(/^# (?=\w+=)/gm, '');
    expect(resolveSettings(settingsInEnvFile(uncommented, '.env', FLAG_VARIABLES)).local).toBe(true);
  });
});

const HOOKS = `
  import { appendFileSync } from 'node:fs';
  export function load(url, context, next) {
    if (url.startsWith('file:')) appendFileSync('loaded', url + '\\n');
    return next(url, context);
  }`;

/** What a command prints, and the text of every module that it loads. */
async function traced(words: string) {
  const user = await newUser();
  await user.save('hooks.mjs', HOOKS);
  await user.save('trace.mjs', `import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);`);
  const { stdout } = await user.run(words, {
    NODE_OPTIONS: `--import ${pathToFileURL(join(user.home, 'trace.mjs')).href}`,
  });
  const urls = readFileSync(join(user.home, 'loaded'), 'utf8').trim().split('\n');
  return { stdout, code: urls.map((url) => readFileSync(new URL(url), 'utf8')).join('') };
}

describe('start-up', () => {
  const HEAVY = ['AWS4-HMAC-SHA256', 'ZodError', 'YAMLParseError'];
  const heavyIn = (code: string) => HEAVY.filter((mark) => code.includes(mark));

  test.each([
    ['--help', 'down, teardown'],
    ['up --help', '--port-range <range>'],
    ['--version', packageVersion()],
  ])('%s loads neither the AWS SDK nor a parser', async (words, printed) => {
    const { stdout, code } = await traced(words);
    expect(stdout).toContain(printed);
    expect(heavyIn(code)).toEqual([]);
  });

  test('a command that needs them does, so the marks are real', async () => {
    expect(heavyIn((await traced('status')).code)).toEqual(HEAVY);
  });
});
