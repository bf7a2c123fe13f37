import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { CommandHints, programName } from '../../src/cli/hints.js';
import { temporaryFolder } from '../support/temporary.js';

async function installAt(script: string, link?: string) {
  await mkdir(dirname(script), { recursive: true });
  await writeFile(script, '');
  if (!link) return script;
  await mkdir(dirname(link), { recursive: true });
  await symlink(script, link);
  return link;
}

test('names the program in a way that starts this very copy', async () => {
  const root = await temporaryFolder();
  const at = (path: string) => join(root, path);
  const global = await installAt(at('usr/lib/cli.js'), at('usr/bin/kube-up'));
  const clone = await installAt(at('my clone/dist/cli.js'));
  const dependency = await installAt(at('game/node_modules/kube-up/dist/cli.js'), at('game/node_modules/.bin/kube-up'));
  const fetched = await installAt(at('npx/node_modules/kube-up/dist/cli.js'), at('npx/node_modules/.bin/kube-up'));
  const nameOf = (script: string, cwd: string) =>
    programName(script, { PATH: `${dirname(script)}:${at('usr/bin')}` }, at(cwd));

  expect(nameOf(global, 'game')).toBe('kube-up');
  expect(nameOf(clone, 'my clone')).toBe('node dist/cli.js');
  expect(nameOf(clone, 'game')).toBe(`node '${clone}'`);
  expect(nameOf(dependency, 'game')).toBe('npx kube-up');
  // `npx kube-up` would fetch a stranger's package here.
  expect(nameOf(fetched, 'usr')).toBe(`node ${at('npx/node_modules/kube-up/dist/cli.js')}`);
});

test('commands in messages get the flags that find this cluster, once', () => {
  const hints = new CommandHints('npx kube-up', ['--name a', '--local']);
  expect(hints.rewrite('Run `kube-up up --local`, or `kube-up local shell i-1 -- ls`; kube-up waits.')).toBe(
    'Run `npx kube-up up --local --name a`, or `npx kube-up local shell i-1 --name a --local -- ls`; kube-up waits.',
  );
});
