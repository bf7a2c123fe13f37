import { isIPv4 } from 'node:net';
import * as z from 'zod';
import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';

export interface MachineFacts {
  readonly publicAddress?: string;
  /** When EC2 will take this spot machine back. */
  readonly interruptionAt?: string;
}

const TIMEOUT_MS = 3 * SECOND;
const spotNotice = z.object({ time: z.iso.datetime({ offset: true }) });

/** The value, or nothing where the service says that there is none. Any other reply is an error, never a value. */
async function ask(url: string, request: RequestInit): Promise<string | undefined> {
  const reply = await fetch(url, { ...request, redirect: 'error', signal: AbortSignal.timeout(TIMEOUT_MS) });
  const text = await reply.text();
  if (reply.status === 200) return text.trim();
  if (reply.status === 404) return undefined;
  throw new KubeUpError(`The metadata service answered ${reply.status} for ${url}.`);
}

/** Reads the EC2 instance metadata service, version 2. */
export async function readMachineFacts(endpoint: string): Promise<MachineFacts> {
  const lifetime = { 'x-aws-ec2-metadata-token-ttl-seconds': '60' };
  const token = await ask(`${endpoint}/latest/api/token`, { method: 'PUT', headers: lifetime });
  if (!token) throw new KubeUpError('The metadata service gave no token.');
  const read = (path: string): Promise<string | undefined> =>
    ask(`${endpoint}/latest/meta-data/${path}`, { headers: { 'x-aws-ec2-metadata-token': token } });

  const [publicAddress, notice] = await Promise.all([read('public-ipv4'), read('spot/instance-action')]);
  if (publicAddress && !isIPv4(publicAddress)) {
    throw new KubeUpError('The metadata service gave a public-ipv4 that is no address.');
  }
  return { publicAddress, interruptionAt: notice && spotNotice.parse(JSON.parse(notice)).time };
}
