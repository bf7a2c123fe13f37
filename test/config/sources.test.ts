import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FLAG_VARIABLES } from '../../src/cli/program.js';
import { type Inputs, loadSettings } from '../../src/config/sources.js';
import { exportedVariables, readVariables } from '../../src/config/variables.js';
import { SAVED_AS } from '../support/saved-text.js';
import { temporaryFolder } from '../support/temporary.js';

async function load(files: Record<string, string | Buffer>, env: NodeJS.ProcessEnv = {}, flags: Inputs['flags'] = {}) {
  const cwd = await temporaryFolder();
  for (const [name, content] of Object.entries(files)) await writeFile(join(cwd, name), content);
  const variables = await readVariables(env, cwd, FLAG_VARIABLES);
  const loaded = await loadSettings({ flags, variables, cwd });
  return { ...loaded, warnings: [...variables.warnings, ...loaded.warnings], exported: exportedVariables(variables) };
}

describe('precedence', () => {
  test('flags, then the environment, then .env, then kube-up.yaml, each with its place', async () => {
    const { given, sources } = await load(
      {
        'kube-up.yaml': 'name: yaml\nregion: eu-west-1\nportRange: 1000\ndiskGb: 40\n',
        '.env': 'KUBE_UP_NAME=file\nKUBE_UP_REGION=eu-west-2\nKUBE_UP_PORT_RANGE=2000-2001\n',
      },
      { KUBE_UP_NAME: 'env', KUBE_UP_REGION: 'eu-west-3' },
      { name: 'flag' },
    );
    expect(given).toEqual({ name: 'flag', region: 'eu-west-3', portRange: '2000-2001', diskGb: 40 });
    expect(Object.values(sources).map(({ place }) => place)).toEqual([
      '--name',
      'KUBE_UP_REGION',
      '.env:3: KUBE_UP_PORT_RANGE',
      'kube-up.yaml:4: diskGb',
    ]);
  });

  test('a size in a file is only a first size; one in a flag or the environment is an order', async () => {
    expect((await load({ 'kube-up.yaml': 'minions: 5' })).given).toEqual({ initialMinions: 5 });
    expect((await load({ '.env': 'KUBE_UP_MINIONS=5' })).given).toEqual({ initialMinions: 5 });
    expect((await load({ '.env': 'KUBE_UP_MINIONS=5' }, { KUBE_UP_MINIONS: '3' })).given).toEqual({ minions: 3 });
  });

  test("says when the shell's AWS_REGION overrides a file", async () => {
    const { given, warnings } = await load({ 'kube-up.yaml': 'region: eu-west-1' }, { AWS_REGION: 'us-east-2' });
    expect(given.region).toBe('us-east-2');
    expect(warnings).toEqual(['AWS_REGION (us-east-2) overrides kube-up.yaml:1: region.']);
  });

  test('an empty variable, and a key with nothing after it, are unset', async () => {
    const files = { '.env': 'KUBE_UP_NAME=\n', 'kube-up.yaml': 'name: kept\ntags:\n  # team: a\n' };
    expect((await load(files, { KUBE_UP_NAME: '' })).given).toEqual({ name: 'kept' });
  });

  test(".env's AWS login is exported, but never mixed into the environment's", async () => {
    const files = { '.env': 'aws_access_key_id=a\nAWS_SESSION_TOKEN=t\nKUBE_UP_HOME=/h\nDATABASE=other\n' };
    expect((await load(files)).exported).toEqual({
      AWS_ACCESS_KEY_ID: 'a',
      AWS_SESSION_TOKEN: 't',
      KUBE_UP_HOME: '/h',
    });
    expect((await load(files, { AWS_ACCESS_KEY_ID: 'mine' })).exported).toEqual({ KUBE_UP_HOME: '/h' });
  });

  test('a mistyped variable in the environment gets a warning', async () => {
    const { warnings } = await load({}, { KUBE_UP_MINION: '3', KUBE_UP_SOMETHING_OF_MINE: '1' });
    expect(warnings).toEqual(['KUBE_UP_MINION is not a variable of kube-up. Did you mean KUBE_UP_MINIONS?']);
  });

  test('a folder named .env is no settings file', async () => {
    const cwd = await temporaryFolder();
    await mkdir(join(cwd, '.env'));
    expect((await readVariables({}, cwd, [])).envFile.size).toBe(0);
  });
});

describe.each(SAVED_AS)('saved as $form', ({ save }) => {
  test('.env reads the same', async () => {
    const text = `export KUBE_UP_NAME=arena # ours\nOTHER="two\nlines"\n\nKUBE_UP_TAGS='team=Zoë'\nKUBE_UP_SPOT=yes\n`;
    expect((await load({ '.env': save(text) })).given).toEqual({ name: 'arena', tags: { team: 'Zoë' }, spot: true });
  });

  test('kube-up.yaml reads the same, with empty documents too', async () => {
    const text = '---\n---\nname: arena\ntags:\n  team: Zoë\ngroups:\n  - name: a\n    spot: yes\n---\n# end\n';
    const groups = [{ name: 'a', spot: true }];
    expect((await load({ 'kube-up.yaml': save(text) })).given).toEqual({
      name: 'arena',
      tags: { team: 'Zoë' },
      groups,
    });
  });
});

test('text that YAML could take for a number or a switch stays as written', async () => {
  const text = 'name: 007\ntags: { version: 1.10, country: NO, on: 1e3 }\nminions: 010\nreservedCpu: 0.50\n';
  expect((await load({ 'kube-up.yaml': text })).given).toEqual({
    name: '007',
    tags: { version: '1.10', country: 'NO', on: '1e3' },
    initialMinions: 10,
    reservedCpu: '0.50',
  });
});

test('reads taints and lists in their short forms', async () => {
  const text = 'groups:\n- name: a\n  instanceTypes: c5.large, c6i.large\n  taints: [pool=ranked:NoSchedule]\n';
  expect((await load({ 'kube-up.yaml': text })).given.groups).toEqual([
    {
      name: 'a',
      instanceTypes: ['c5.large', 'c6i.large'],
      taints: [{ key: 'pool', value: 'ranked', effect: 'NoSchedule' }],
    },
  ]);
});

test.each([
  ['.env', 'A=1\nKUBE_UP_NAME arena\n', '.env:2: this line is no assignment'],
  ['.env', 'KUBE_UP_NAME=a\n\nKUBE_UP_NAME=b\n', '.env:3: KUBE_UP_NAME is already set on line 1'],
  ['.env', 'AWS_SECRET_ACCESS_KEY=ab#cd\n', '.env:1: AWS_SECRET_ACCESS_KEY holds a #'],
  ['.env', 'KUBE_UP_HOME=$HOME/x\n', '.env:1: KUBE_UP_HOME holds a $'],
  ['.env', 'KUBE_UP_HOME="C:\\new"\n', '.env:1: KUBE_UP_HOME holds \\n'],
  ['.env', 'KUBE_UP_NAME="a\nKUBE_UP_ZONE="b"\n', '.env:1: the quote after KUBE_UP_NAME is not closed'],
  ['.env', 'OTHER="a\nKUBE_UP_NAME=b\n', '.env:1: the quote after OTHER is not closed'],
  ['.env', 'OTHER="a\nKUBE_UP_NAME="b"\n', '.env:1: the quote after OTHER is not closed'],
  [
    '.env',
    '\nKUBE_UP_MINOINS=3\n',
    '.env:2: KUBE_UP_MINOINS is not a variable of kube-up. Did you mean KUBE_UP_MINIONS?',
  ],
  ['.env', 'KUBE_UP_MINIONS=lots\n', '.env:1: KUBE_UP_MINIONS: expected a whole number from 0 to 998; got "lots".'],
  ['kube-up.yaml', 'tags:\n\tteam: a\n', 'kube-up.yaml:2: a tab indents this line'],
  ['kube-up.yaml', 'minions: 1\nname: a\nminions: 2\n', 'kube-up.yaml:3: the key minions is repeated'],
  ['kube-up.yaml', 'name: a\n---\nname: b\n', 'kube-up.yaml:3: a second document starts here'],
  ['kube-up.yaml', 'name: a\nport-range: 1\n', 'kube-up.yaml:2: port-range: no such setting. Did you mean portRange?'],
  [
    'kube-up.yaml',
    'groups:\n- name: a\n  sise: 1\n',
    'kube-up.yaml:3: groups[0].sise: no such setting. Did you mean size?',
  ],
  ['kube-up.yaml', 'yes: true\n', 'kube-up.yaml:1: yes: never comes from a file'],
  ['kube-up.yaml', 'tags:\n\u00a0\u00a0team: a\n', 'kube-up.yaml:2: this holds a curly quote or an invisible space'],
  ['kube-up.yaml', '- a\n', 'kube-up.yaml:1: expected settings'],
  [
    'kube-up.yaml',
    Buffer.from('name: a\ntags: {a: é}\n', 'latin1'),
    'kube-up.yaml:2: this is neither UTF-8 nor UTF-16',
  ],
])('refuses %s holding %j, and names the line', async (name, content, message) => {
  await expect(load({ [name]: content })).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringContaining(message),
  });
});

test('a message about .env never quotes a line that may be a secret', async () => {
  await expect(load({ '.env': 'hunter2 hunter2\n' })).rejects.not.toThrow(/hunter2/);
});
