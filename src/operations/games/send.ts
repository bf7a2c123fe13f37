import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { systemClock } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { KubeUpError, messageOf } from '../../base/errors.js';

/** Sends once, since a game's commands may not be safe to repeat. */
export async function exchangeDatagram(
  { address, port }: { readonly address: string; readonly port: number },
  text: string,
  { withinMs, signal }: { readonly withinMs: number; readonly signal: AbortSignal },
): Promise<string> {
  const socket = createSocket('udp4');
  const fail = (error: Error | null): unknown => error && socket.emit('error', error);
  const cancel = systemClock.after(withinMs, () => fail(new Error(`waited ${formatDuration(withinMs)}`)));
  try {
    socket.once('connect', () => socket.send(text, fail)).connect(port, address);
    const [answer] = (await once(socket, 'message', { signal })) as [Buffer];
    return answer.toString();
  } catch (cause) {
    signal.throwIfAborted();
    throw new KubeUpError(`No answer from ${address}:${port}: ${messageOf(cause)}.`, {
      cause,
      remedy: 'A server that has ended is replaced at another port. Look its address up again with the list command.',
    });
  } finally {
    cancel();
    socket.close();
  }
}
