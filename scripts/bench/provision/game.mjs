// Answers each datagram with its pod's name. It calls the SDK if it is told of one, and goes on if that fails.
import { createSocket } from 'node:dgram';
import { request } from 'node:http';

const { HOSTNAME: name, AGONES_SDK_HTTP_PORT: port } = process.env;
const sdk = (path) =>
  request({ host: '127.0.0.1', port, method: 'POST', path }, (reply) => reply.resume())
    .on('error', () => {})
    .end('{}');

process.on('SIGTERM', () => process.exit(0));
const socket = createSocket('udp4', (_, player) => socket.send(name, player.port, player.address));
socket.bind(7654, () => {
  if (!port) return;
  sdk('/ready');
  setInterval(sdk, 2000, '/health');
});
