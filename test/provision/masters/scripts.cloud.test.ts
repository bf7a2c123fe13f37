import { execa } from 'execa';
import { expect, test } from 'vitest';
import { type MasterJob, scriptFor } from '../../../src/provision/masters/run-script.js';

const SCRIPTS: MasterJob['script'][] = [
  'share-keys',
  'move-data',
  'upgrade-prepare',
  'upgrade-etcd',
  'upgrade-master',
  'upgrade-addons',
];

test.each(SCRIPTS)('%s passes shellcheck, with the parts that it is sent with', async (script) => {
  // Each uses only some of what those parts define.
  const flags = ['--shell', 'bash', '--exclude', 'SC2034,SC2153,SC2329', '-'];
  const checked = await execa('shellcheck', flags, { input: scriptFor({ script }), reject: false });
  expect(checked).toMatchObject({ stdout: '', exitCode: 0 });
});
