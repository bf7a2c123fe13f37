import { spawn } from 'node:child_process';
import { Server } from 'node:net';
import pLimit from 'p-limit';
import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import type { Protocol } from '../transport/sdk-server.js';
import type { GamePod } from './hand-off.js';
import { QUICKEST_HELPER } from './socket-helpers.js';

/** Opens a pod's SDK ports on its own loopback, and hands over each listening socket. */
export type ListenInPod = (pod: GamePod, take: (protocol: Protocol, listener: Server) => void) => Promise<void>;

const fewAtOnce = pLimit(4);
const HELPER_TIMEOUT_MS = 20 * SECOND;

export const listenerWith =
  (command: readonly string[]): ListenInPod =>
  ({ network, ports }, take) =>
    fewAtOnce(
      () =>
        new Promise((resolve, reject) => {
          const helper = spawn(
            'nsenter',
            [`--net=${network}`, ...command, ...Object.entries(ports).flat().map(String)],
            {
              env: { PATH: process.env.PATH },
              stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
              timeout: HELPER_TIMEOUT_MS,
              killSignal: 'SIGKILL',
            },
          );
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

export const listenInPod = listenerWith(QUICKEST_HELPER);
