// Every page's commands, manifests and links, as far as they can be checked with no cluster.
import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package-files.js';
import { buildProgram } from '../../src/cli/program.js';
import { parseManifests } from '../../src/operations/manifests/parse.js';
import { codeBlocks, readPage } from '../support/cli.js';

const PAGES = ['../README.md', ...readdirSync(packagePath('docs')).filter((name) => name.endsWith('.md'))];
const BLOCKS = PAGES.flatMap((page) =>
  codeBlocks(readPage(page).replace(/^ +```/gm, '```')).map((block) => ({ page, ...block })),
);
const COMMAND = /(?:^ *|\$\(|\| |--no-install )(?:kube-up|node dist\/cli\.js)( [^#|)>\n]*|$)/gm;

test('the parser takes every command that the manual prints', async () => {
  const commands = BLOCKS.filter(({ language }) => language !== '').flatMap(({ page, code }) =>
    [...code.matchAll(COMMAND)].map(([, words = '']) => ({ page, words: words.split(' ').filter(Boolean) })),
  );
  expect(commands.length).toBeGreaterThan(40);
  for (const { page, words } of commands) {
    const parsed = buildProgram(async () => undefined).parseAsync(words, { from: 'user' });
    await expect(parsed, `${page}: kube-up ${words.join(' ')}`).resolves.toBeDefined();
  }
});

test('every manifest in the manual is valid', () => {
  const manifests = BLOCKS.filter(({ language, code }) => language === 'yaml' && /^apiVersion:/m.test(code));
  expect(manifests.flatMap(({ page, code }) => parseManifests([{ name: page, text: code }])).length).toBeGreaterThan(4);
});

const proseOf = (page: string) => readPage(page).replace(/```[^]*?```/g, '');

/** As GitHub makes them from the headings. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a file, and to a heading if it names one', () => {
  const links = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? join(dirname(page), file) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(100);
  const broken = links.filter(
    ({ target, anchor }) => !existsSync(packagePath('docs', target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken).toEqual([]);
});
