import { spawn } from 'node:child_process';
import { Server } from 'node:net';
import pLimit from 'p-limit';
import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import type { Protocol } from '../transport/sdk-server.js';
import type { GamePod } from './hand-off.js';

/** Opens a pod's SDK ports on its own loopback, and hands over each listening socket. */
export type ListenInPod = (pod: GamePod, take: (protocol: Protocol, listener: Server) => void) => Promise<void>;

// Node cannot enter a network namespace, but a socket stays in the one where it was made. So a child makes them.
const HELPER = `
const listen = ([protocol, port]) => new Promise((resolve, reject) => {
  const server = require('node:net').createServer((socket) => socket.destroy()).on('error', reject);
  server.listen(port, '127.0.0.1', () => resolve([protocol, server]));
});
Promise.all(Object.entries(JSON.parse(process.argv[1])).map(listen)).then(async (servers) => {
  for (const [protocol, server] of servers) await new Promise((resolve) => process.send(protocol, server, resolve));
  process.exit(0);
}, (error) => {
  console.error(error.message);
  process.exit(1);
});`;

// Each helper is a whole Node process.
const fewAtOnce = pLimit(4);
const HELPER_TIMEOUT_MS = 20 * SECOND;

export const listenInPod: ListenInPod = ({ network, ports }, take) =>
  fewAtOnce(
    () =>
      new Promise((resolve, reject) => {
        const helper = spawn('nsenter', [`--net=${network}`, process.execPath, '-e', HELPER, JSON.stringify(ports)], {
          env: { PATH: process.env.PATH },
          stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
          timeout: HELPER_TIMEOUT_MS,
          killSignal: 'SIGKILL',
        });
        let complaint = '';
        let missing = Object.keys(ports).length;
        helper.stderr?.on('data', (text: Buffer) => (complaint += text.toString()));
        helper.on('message', (protocol, listener) => {
          if (!(listener instanceof Server)) return;
          take(protocol as Protocol, listener);
          missing--;
        });
        helper.on('error', reject);
        helper.on('close', (code, signal) => {
          if (missing === 0) return resolve();
          const why = complaint.trim() || `the helper ended with ${signal ?? code}`;
          reject(new KubeUpError(`Cannot open the SDK's ports in the pod: ${why}`));
        });
      }),
  );
