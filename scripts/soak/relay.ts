import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

const IN_USE_MS = 2000;

export interface Relay {
  readonly port: number;
  /** Breaks the connections that are in use. One that a program has forgotten stays, and so shows as a leak. */
  cut(): void;
  close(): void;
}

/** Passes connections on to a port of loopback. */
export async function startRelay(to: number, from = 0): Promise<Relay> {
  const lastUsed = new Map<Socket, number>();
  const server = createServer({ noDelay: true }, (socket) => {
    const onward = connect({ port: to, host: '127.0.0.1', noDelay: true });
    pipeline(socket, onward, socket, () => lastUsed.delete(socket));
    lastUsed.set(socket, Date.now());
    onward.on('data', () => lastUsed.has(socket) && lastUsed.set(socket, Date.now()));
  });
  await once(server.listen(from, '127.0.0.1'), 'listening');
  const cutUsedSince = (time: number): void => lastUsed.forEach((at, socket) => at >= time && socket.destroy());
  return {
    port: (server.address() as AddressInfo).port,
    cut: () => cutUsedSince(Date.now() - IN_USE_MS),
    close() {
      server.close();
      cutUsedSince(0);
    },
  };
}
