// Reaches a game from this machine, as a player would.
import { once } from 'node:events';
import { connect } from 'node:net';
import { SECOND } from '../../base/clock.js';
import { DeadlineError, systemCode } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { exchangeDatagram } from '../games/send.js';

const TRY_MS = 2 * SECOND;

export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

interface Patience {
  readonly withinMs: number;
  readonly signal: AbortSignal;
}

async function greetingAt({ address, port }: Endpoint, signal: AbortSignal): Promise<string> {
  const socket = connect({ host: address, port });
  socket.setTimeout(TRY_MS, () => socket.destroy(new Error('No answer.')));
  socket.once('end', () => socket.destroy(new Error('No answer.')));
  try {
    const [greeting] = (await once(socket, 'data', { signal })) as [Buffer];
    return greeting.toString();
  } finally {
    socket.destroy();
  }
}

/** Resolves to `ok`, or to what went wrong at the last try. */
async function attempt(name: string, patience: Patience, ask: () => Promise<string>): Promise<string> {
  let last = '';
  const look = async (): Promise<string> => {
    try {
      return (await ask()) === `I am ${name}` ? 'ok' : 'another program answered';
    } catch (error) {
      return systemCode(error) ?? systemCode((error as Error).cause) ?? 'ETIMEOUT';
    }
  };
  await waitFor(name, { ...patience, everyMs: SECOND / 4 }, async () =>
    (last = await look()) === 'ok' ? done(undefined) : notYet(last),
  ).catch((error: unknown) => {
    if (!(error instanceof DeadlineError)) throw error;
  });
  return last;
}

export async function dial(name: string, at: Endpoint, patience: Patience): Promise<{ udp: string; tcp: string }> {
  const { signal } = patience;
  const [udp, tcp] = await Promise.all([
    attempt(name, patience, () => exchangeDatagram(at, name, { withinMs: TRY_MS, signal })),
    attempt(name, patience, () => greetingAt(at, signal)),
  ]);
  return { udp, tcp };
}
