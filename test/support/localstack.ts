import { execa } from 'execa';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MINUTE } from '../../src/base/clock.js';
import { lastLines } from '../../src/base/text.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Real LocalStack on loopback, from the Python environment that `npm test` installs. */
export async function startLocalStack() {
  const installed = process.env.KUBE_UP_TEST_LOCALSTACK;
  if (!installed) throw new Error('KUBE_UP_TEST_LOCALSTACK is not set. Run this suite with `npm test -- localstack`.');
  const folder = await mkdtemp(join(tmpdir(), 'kube-up-localstack-'));
  const address = `127.0.0.1:${await freePort()}`;
  const child = execa(join(installed, 'bin', 'python'), ['-m', 'localstack.runtime.main'], {
    all: true,
    reject: false,
    env: {
      SERVICES: 'ec2,ssm,sts',
      GATEWAY_LISTEN: address,
      FILESYSTEM_ROOT: folder,
      HOME: folder,
      // No DNS server, no analytics, no download, and no looking for Docker.
      DNS_ADDRESS: '0',
      DISABLE_EVENTS: '1',
      SKIP_SSL_CERT_DOWNLOAD: '1',
      OVERRIDE_IN_DOCKER: '0',
      DOCKER_BRIDGE_IP: '127.0.0.1',
    },
  });
  let output = '';
  child.all.on('data', (chunk: Buffer) => (output += chunk.toString()));
  const close = async () => {
    child.kill('SIGKILL');
    await child;
    await rm(folder, { recursive: true, force: true });
  };
  try {
    await waitFor('LocalStack to start', { everyMs: 100, withinMs: 3 * MINUTE }, () => {
      if (child.exitCode !== null) throw new Error(`LocalStack exited:\n${lastLines(output, 20)}`);
      return /^Ready\.$/m.test(output) ? done(true) : notYet(lastLines(output, 1));
    });
  } catch (error) {
    await close();
    throw error;
  }
  return { endpoint: `http://${address}`, close };
}
