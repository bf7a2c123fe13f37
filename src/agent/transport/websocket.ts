import { ConnectError } from '@connectrpc/connect';
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import type { Caller } from './caller.js';
import { routeOf, WATCH_ROUTE, watchEvent } from './rest.js';

const TRY_AGAIN_LATER = 1013;

// An automatic pong would pile up for a client that pings and never reads.
const handshakes = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: 1024, autoPong: false });

async function streamWatch(client: WebSocket, { game, limiter, ended }: Caller): Promise<void> {
  const slowDown = (): void => {
    if (client.isPaused) return;
    client.pause();
    limiter.afterFrame(() => client.resume());
  };
  client.on('error', () => client.terminate());
  client.on('message', slowDown).on('pong', slowDown);
  client.on('ping', (data) => {
    if (client.bufferedAmount === 0 && !client.isPaused) client.pong(data);
    slowDown();
  });
  try {
    await limiter.enter(ended);
    for await (const server of game.watch(ended)) {
      await new Promise((resolve) => client.send(watchEvent(server), resolve));
    }
  } catch (error) {
    client.close(TRY_AGAIN_LATER, ConnectError.from(error).rawMessage.slice(0, 100));
  }
}

/** The watch, for engines whose HTTP client cannot read a reply that never ends. */
export function serveWebSocket(request: IncomingMessage, socket: Duplex, head: Buffer, caller: Caller): void {
  if (routeOf(request) !== WATCH_ROUTE) return void socket.end('HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n');
  // Unreal's SDK asks for a subprotocol with no name, which `ws` would refuse.
  if (!request.headers['sec-websocket-protocol']) delete request.headers['sec-websocket-protocol'];
  handshakes.handleUpgrade(request, socket, head, (client) => void streamWatch(client, caller));
}
