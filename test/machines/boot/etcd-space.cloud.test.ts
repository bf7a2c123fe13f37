import { execa } from 'execa';
import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { readTemplate } from '../../../src/base/package-files.js';
import { freePort } from '../../support/api-server.js';
import { temporaryFolder } from '../../support/temporary.js';

const QUOTA_BYTES = 2 ** 21;
const KEY = btoa('key');

/** A real etcd with a small quota and no TLS, and the masters' script pointed at it. */
async function startEtcd() {
  const folder = await temporaryFolder();
  const [url, peers] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const flags = {
    ...{ 'data-dir': `${folder}/data`, 'quota-backend-bytes': QUOTA_BYTES, 'backend-batch-limit': 1 },
    ...{ 'listen-client-urls': url, 'advertise-client-urls': url, 'listen-peer-urls': peers },
    ...{ 'heartbeat-interval': 10, 'election-timeout': 100 },
  };
  const etcd = execa(
    'etcd',
    Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    { reject: false },
  );
  onTestFinished(async () => void (etcd.kill('SIGKILL') && (await etcd)));
  const ask = async (path: string, body: object) =>
    (await fetch(`${url}/v3/${path}`, { method: 'POST', body: JSON.stringify(body) })).json();
  await expect.poll(() => ask('kv/range', { key: KEY }), { timeout: 30_000 }).toHaveProperty('header');

  for (const file of ['ca.crt', 'healthcheck-client.crt', 'healthcheck-client.key'])
    await writeFile(`${folder}/${file}`, '');
  const script = readTemplate('boot/files/etcd-space.sh')
    .replace('/etc/kubernetes/pki/etcd', folder)
    .replace('https://127.0.0.1:2379', url);
  return { ask, runScript: async () => (await execa('bash', ['-c', script])).stdout };
}

test('an etcd that is full of history takes writes again, and keeps its data', async () => {
  const { ask, runScript } = await startEtcd();
  const value = randomBytes(QUOTA_BYTES / 16).toString('base64');
  const put = () => ask('kv/put', { key: KEY, value });
  await expect
    .poll(put, { interval: 1, timeout: 30_000 })
    .toHaveProperty('message', expect.stringContaining('database space exceeded'));

  expect(await runScript()).toContain('etcd was full');
  expect(await ask('kv/range', { key: KEY })).toMatchObject({ kvs: [{ value }] });
  expect([await put(), await put()]).toMatchObject([{ header: {} }, { header: {} }]);
});

test("with room left it keeps the history, and it clears only alarms about space, also a former member's", async () => {
  const { ask, runScript } = await startEtcd();
  for (const text of ['first', 'second']) await ask('kv/put', { key: KEY, value: btoa(text) });
  expect(await runScript()).toBe('');
  expect(await ask('kv/range', { key: KEY, revision: 2 })).toMatchObject({ kvs: [{ value: btoa('first') }] });

  for (const alarm of ['NOSPACE', 'CORRUPT'])
    await ask('maintenance/alarm', { action: 'ACTIVATE', memberID: '18446744073709551557', alarm });
  await runScript();
  expect(await ask('maintenance/alarm', {})).toMatchObject({ alarms: [{ alarm: 'CORRUPT' }] });
});
