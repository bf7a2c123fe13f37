import { SECOND } from '../base/clock.js';
import { KubeUpError, messageOf } from '../base/errors.js';
import { anySignal } from '../base/signals.js';

export interface Cloud {
  /** Whatever does not say that it is an emulator is taken to bill like AWS. */
  readonly kind: 'aws' | 'local' | 'emulator';
  /** Whether its instances are machines. If not, their addresses are made up and must never be dialled. */
  readonly boots: boolean;
  /** An emulator without our front. */
  readonly isBare?: boolean;
  /** A local cloud that the first release started. */
  readonly isOlderCloud?: boolean;
}

const AWS_HOST = /\.(amazonaws\.com(\.cn)?|api\.aws)$/;
const HEALTH_TIMEOUT_MS = 20 * SECOND;

/** Tells what is behind an endpoint by its health route. */
export async function identifyCloud(endpoint: string | undefined, signal?: AbortSignal): Promise<Cloud> {
  if (!endpoint || AWS_HOST.test(new URL(endpoint).hostname)) return { kind: 'aws', boots: true };
  const front = await askHealth(endpoint, '/_kube-up/health', signal);
  if (/"machines":\s*true/.test(front))
    return { kind: 'local', boots: true, isOlderCloud: !front.includes('"format"') };
  if (front.includes('"machines"')) return { kind: 'emulator', boots: false };
  const isBare =
    (await askHealth(endpoint, '/_localstack/health', signal)).includes('"services"') ||
    /moto/i.test(await askHealth(endpoint, '/moto-api/', signal));
  return isBare ? { kind: 'emulator', boots: false, isBare } : { kind: 'aws', boots: false };
}

async function askHealth(endpoint: string, path: string, signal?: AbortSignal): Promise<string> {
  try {
    const timeout = AbortSignal.timeout(HEALTH_TIMEOUT_MS);
    const reply = await fetch(new URL(path, endpoint), {
      redirect: 'manual',
      signal: anySignal(signal, timeout),
    });
    const text = await reply.text();
    return reply.ok ? text : '';
  } catch (cause) {
    signal?.throwIfAborted();
    throw new KubeUpError(`Cannot reach the endpoint ${endpoint}: ${messageOf((cause as Error).cause ?? cause)}`, {
      cause,
      remedy: 'Start the emulator there, or correct --endpoint or AWS_ENDPOINT_URL.',
    });
  }
}
