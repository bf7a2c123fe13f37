import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { UsageError } from '../../src/base/errors.js';
import { formatKubeconfig, parseKubeconfig, readKubeconfig, tokenFromFile } from '../../src/kube/index.js';
import { temporaryFile } from '../support/temporary.js';
import { VirtualClock } from '../support/virtual-clock.js';

const connection = {
  server: 'https://10.0.0.4:6443',
  servername: 'kubernetes',
  ca: 'CA\n',
  cert: 'CERT\n',
  key: 'KEY\n',
};
const clean = formatKubeconfig('no', connection);
const config = (cluster: object, user: object = {}, more: object = {}) =>
  JSON.stringify({
    clusters: [{ name: 'c', cluster: { server: 'https://a', ...cluster } }],
    users: [{ name: 'u', user }],
    ...more,
  });

test.each([
  ['as written', clean],
  ['with a byte order mark and CRLF', `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
  ['as UTF-16', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
])('a kubeconfig reads back %s', async (_, content) => {
  expect(readKubeconfig(await temporaryFile(content))).toEqual(connection);
});

test('the current context picks the cluster and the user', () => {
  const source = JSON.stringify({
    'current-context': 'second',
    contexts: ['first', 'second'].map((name) => ({ name, context: { cluster: name, user: name } })),
    clusters: ['first', 'second'].map((name) => ({ name, cluster: { server: `https://${name}` } })),
    users: ['first', 'second'].map((name) => ({ name, user: { token: name } })),
  });
  expect(parseKubeconfig(source)).toEqual({ server: 'https://second', token: 'second' });
});

test('files are found beside the kubeconfig', async () => {
  const path = await temporaryFile(config({ 'certificate-authority': 'ca.crt' }));
  await writeFile(join(dirname(path), 'ca.crt'), 'CA');
  expect(readKubeconfig(path).ca).toBe('CA');
});

test.each([
  [config({ 'insecure-skip-tls-verify': true }), 'always verifies'],
  [config({ server: 'http://a' }), 'always verifies'],
  [config({}, { exec: { command: 'aws' } }), '"exec"'],
  [config({}, {}, { 'current-context': 'lost' }), 'no context named "lost"'],
  ['', 'expected object'],
  ['clusters:\n\t- name: c', 'line 2: Tabs'],
])('refuses %s', async (source, reason) => {
  const path = await temporaryFile(source);
  expect(() => readKubeconfig(path)).toThrow(UsageError);
  expect(() => readKubeconfig(path)).toThrow(reason);
});

test('a rotated token is read again', async () => {
  const [path, clock] = [await temporaryFile('old\n'), new VirtualClock()];
  const token = tokenFromFile(path, clock);
  await writeFile(path, 'new');
  expect(token()).toBe('old');
  await clock.advance(MINUTE);
  expect(token()).toBe('new');
});
