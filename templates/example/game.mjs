// A game server with no dependencies. It answers each UDP datagram with its own name and the text, and EXIT ends it.
// It uses the Agones SDK over REST, as any game can.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';

const GAME_PORT = 7654;
const PING_EVERY_MS = 2000;
const SDK = `http://localhost:${process.env.AGONES_SDK_HTTP_PORT ?? 9358}`;

async function sdk(method, path) {
  const reply = await fetch(SDK + path, { method, body: method === 'GET' ? undefined : '{}' });
  if (!reply.ok) throw new Error(`${path} answered ${reply.status}: ${await reply.text()}`);
  return reply.json();
}

// A failed call must not end the match.
const warn = (error) => console.error(`SDK: ${error.message}`);
const ping = () => sdk('POST', '/health').catch(warn);

process.on('SIGTERM', () => process.exit(0));
setInterval(ping, PING_EVERY_MS);

const { object_meta: server, status } = await sdk('GET', '/gameserver');
const socket = createSocket('udp4');

socket.on('message', (datagram, player) => {
  const text = datagram.toString().trim();
  // A forged sender can have port 0, to which nothing can be sent.
  if (player.port === 0) return;
  socket.send(`${server.name}: ${text}\n`, player.port, player.address, () => {
    if (text === 'EXIT') sdk('POST', '/shutdown').then(() => process.exit(0), warn);
  });
});

await once(socket.bind(GAME_PORT), 'listening');
await sdk('POST', '/ready');
console.log(`${server.name} is ready at ${status.address}:${status.ports[0].port}`);
