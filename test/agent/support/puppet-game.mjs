// A game that makes whatever SDK call a datagram tells it to, and answers with the result.
// With USES=grpc it has only the official Node SDK; otherwise only REST and a WebSocket.
import AgonesSdk from '@google-cloud/agones-sdk';
import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { get } from 'node:http';
import { connect } from 'node:net';
import { WebSocket } from 'ws';

const { USES, AGONES_SDK_GRPC_PORT: grpcPort, AGONES_SDK_HTTP_PORT: httpPort } = process.env;
const sdk = USES === 'grpc' ? new AgonesSdk() : undefined;
const seen = { first: undefined, watched: {}, brokenStreams: 0, refusals: 0, port: process.env.KUBE_UP_PORT_DEFAULT };
const broken = () => seen.brokenStreams++;

async function rest(method, path, body) {
  const reply = await fetch(`http://localhost:${httpPort}${path}`, { method, body: JSON.stringify(body ?? undefined) });
  return { status: reply.status, body: await reply.json() };
}

function callSdk(method, ...args) {
  const [name, group] = method.split('.').reverse();
  return (group ? sdk[group] : sdk)[name](...args);
}

function watchOverRest(how, line) {
  const { status, object_meta: metadata } = JSON.parse(line).result;
  seen.watched[how] = { state: status.state, annotations: metadata.annotations };
}

async function watchLines() {
  // Not fetch, which gives up on a reply that is quiet for five minutes.
  const [reply] = await once(get(`http://localhost:${httpPort}/watch/gameserver`, { agent: false }), 'response');
  let rest = '';
  for await (const part of reply.setEncoding('utf8')) {
    const lines = (rest + part).split('\n');
    rest = lines.pop();
    for (const line of lines) watchOverRest('lines', line);
  }
}

/** Floods, stalls and sends rubbish, all on its own two ports. */
function misbehave(forMs) {
  const end = Date.now() + forMs;
  const send = (port, data) =>
    connect(port, '127.0.0.1')
      .on('error', () => undefined)
      .setTimeout(forMs)
      .write(data);
  for (let n = 0; n < 10; n++) {
    for (const port of [grpcPort, httpPort]) send(port, randomBytes(100_000));
    send(httpPort, 'GET /watch/gameserver HTTP/1.1\r\n\r\n');
    send(httpPort, 'PUT /metadata/label HTTP/1.1\r\ncontent-length: 100\r\n\r\n{');
  }
  const flood = async (n) => {
    while (Date.now() < end) {
      await sdk.setAnnotation('noise', `${n} ${Date.now()}`.repeat(100)).catch(() => seen.refusals++);
    }
  };
  for (let n = 0; n < 500; n++) void flood(n);
}

// No retry: the agent must be listening before a game's first statement.
if (sdk) {
  const { address, portsList } = (await sdk.getGameServer()).status;
  seen.first = { address, port: portsList[0].port };
  sdk.watchGameServer(({ status }) => (seen.watched.grpc = { state: status.state }), broken);
} else {
  const { address, ports } = (await rest('GET', '/gameserver')).body.status;
  seen.first = { address, port: ports[0].port };
  watchLines().catch(broken);
  new WebSocket(`ws://localhost:${httpPort}/watch/gameserver`)
    .on('message', (data) => watchOverRest('webSocket', data))
    .on('error', broken);
}

const pings = setInterval(() => (sdk ? sdk.health(broken) : rest('POST', '/health', {}).catch(broken)), 300);
const orders = {
  sdk: callSdk,
  rest,
  misbehave,
  seen: () => seen,
  stopPings: () => clearInterval(pings),
  printLines: (length) => console.log(Array.from({ length }, (_, n) => `line ${n} `.padEnd(70, '.')).join('\n')),
  // Later, so that the order is answered.
  exit: (code) => void setTimeout(() => process.exit(code), 100),
};

const socket = createSocket('udp4').on('message', async (datagram, sender) => {
  const [order, ...args] = JSON.parse(datagram);
  const reply = await (async () => ({ result: await orders[order](...args) }))().catch((error) => ({
    error: error.message,
  }));
  socket.send(JSON.stringify(reply), sender.port, sender.address);
});
process.on('SIGTERM', () => process.exit(0));
await once(socket.bind(7654), 'listening');
await (sdk ? sdk.ready() : rest('POST', '/ready', {}));
