import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { connectAws, putObject } from '../../src/aws/index.js';
import { systemClock } from '../../src/base/clock.js';

test('the signal breaks off a large upload, so that it cannot land later', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };
  const connection = await connectAws({ endpoint, region: 'eu-west-1', credentials, clock: systemClock, onCall() {} });
  onTestFinished(() => {
    connection.close();
    server.closeAllConnections();
    server.close();
  });

  const body = new Readable({ read() {} });
  body.push('the first part');
  const upload = { open: () => body, bytes: 3 * 2 ** 20, sha256: 'unchecked', metadata: {} };
  const stop = new AbortController();
  const bucket = { name: 'ours', account: '123456789012' };
  const outcome = putObject(connection.aws.with({ signal: stop.signal }), bucket, 'key', upload).catch(
    (error: unknown) => error,
  );
  const [request] = (await once(server, 'request')) as [IncomingMessage];
  await once(request, 'data');
  const ended = once(request, 'error');
  stop.abort(new Error('Another master leads.'));
  expect(await outcome).toBe(stop.signal.reason);
  expect(await ended).toMatchObject([{ code: 'ECONNRESET' }]);
});
