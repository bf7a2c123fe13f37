import fc from 'fast-check';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { UsageError } from '../../src/base/errors.js';
import { formatKubeconfig, parseKubeconfig, readKubeconfig, tokenFromFile } from '../../src/kube/index.js';
import { damaged, seeded } from '../support/properties.js';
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

test('any name and any login read back, also those that look like a number or a switch', () => {
  const text = fc.oneof(fc.constantFrom('no', '007', '1e3', '0o7', 'null', '1:30'), fc.string({ minLength: 1 }));
  const logins = fc.record({ servername: text, ca: text, cert: text, key: text, token: text }, { requiredKeys: [] });
  const property = fc.property(text, logins, (name, login) => {
    const written = { server: connection.server, ...login };
    expect(parseKubeconfig(formatKubeconfig(name, written))).toEqual(written);
  });
  fc.assert(property, seeded());
});

test('a damaged kubeconfig is read or refused, and no refusal quotes its token', () => {
  const token = 'hunter2'.repeat(8);
  const property = fc.property(damaged(formatKubeconfig('a', { server: 'https://a', token })), (source) => {
    let outcome: string;
    try {
      outcome = parseKubeconfig(source).server.slice(0, 8);
    } catch (error) {
      outcome = String(error);
    }
    expect(outcome).toMatch(/^(https:\/\/$|Error: )/);
    expect(outcome).not.toContain('hunter2');
  });
  fc.assert(property, seeded(200));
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
  ['', 'it is empty'],
  ['[]', 'expected object'],
  [config({ 'certificate-authority-data': '…' }), 'certificate-authority-data: must be base64'],
  [config({}, { token: '\u201csecret\u201d' }), 'token: must be printable ASCII'],
  [`\`\`\`yaml\n${clean}\`\`\``, 'line 1: this is a Markdown fence'],
  [clean.replace('kind: ', 'kind:\u00a0'), 'line 2: this holds a curly quote or an invisible space'],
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
