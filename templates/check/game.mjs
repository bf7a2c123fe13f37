// The game that `kube-up check` starts on each minion. With ECHO_ONLY it is the pod on a master, which has no SDK.
// Orders come and the report goes through the SDK, which needs none of the links that are tried.
import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';

const { NAME, PORT, LIFETIME_MS, ECHO_ONLY, AGONES_SDK_HTTP_PORT } = process.env;
const TRY_MS = 2000;
const PAUSE_MS = 200;
const ignore = () => undefined;

process.on('SIGTERM', () => process.exit(0));
// It ends by itself, in case the command that started it has been killed. Exit code 0 removes a game's server.
const endIn = (ms) => setTimeout(() => process.exit(0), ms);
endIn(Number(LIFETIME_MS));

// The port is open to the internet, so only a sender that knows the game's name gets a datagram back.
const udp = createSocket('udp4').on('message', (datagram, { address, port }) => {
  if (port !== 0 && `${datagram}` === NAME) udp.send(`I am ${NAME}`, port, address, ignore);
});
const tcp = createServer((socket) => socket.on('error', ignore).end(`I am ${NAME}`));
await Promise.all([once(udp.bind(Number(PORT)), 'listening'), once(tcp.listen(Number(PORT), '0.0.0.0'), 'listening')]);

async function overUdp({ name, address }) {
  const socket = createSocket('udp4');
  socket.connect(Number(PORT), address, () => socket.send(name));
  try {
    const [answer] = await once(socket, 'message', { signal: AbortSignal.timeout(TRY_MS) });
    return `${answer}`;
  } finally {
    socket.close();
  }
}

const overTcp = ({ address }) =>
  text(connect({ host: address, port: Number(PORT), signal: AbortSignal.timeout(TRY_MS) }));

/** Resolves to `ok`, or to the code of the last failure. Each try has a new socket, so no stale flow decides it. */
async function attempt(patienceMs, work) {
  for (const giveUpAt = Date.now() + patienceMs; ; await pause(PAUSE_MS)) {
    try {
      await work();
      return 'ok';
    } catch (error) {
      if (Date.now() >= giveUpAt) return error.name === 'AbortError' ? 'ETIMEOUT' : `${error.code ?? error.message}`;
    }
  }
}

async function carryOut({ peers, names, patienceMs }) {
  const reach = (peer, over) =>
    attempt(patienceMs, async () => {
      if ((await over(peer)) !== `I am ${peer.name}`) throw new Error('another program answered');
    });
  const tryPeer = async (peer) => {
    const [udp, tcp] = await Promise.all([reach(peer, overUdp), reach(peer, overTcp)]);
    return { node: peer.node, udp, tcp };
  };
  const resolve = (name, mayBeUnknown) =>
    attempt(patienceMs, () =>
      new Resolver({ timeout: TRY_MS, tries: 1 }).resolve4(name).catch((error) => {
        if (!mayBeUnknown || error.code !== 'ENOTFOUND') throw error;
      }),
    );
  const [cluster, outside, ...tried] = await Promise.all([
    resolve(names.cluster),
    resolve(names.outside, names.mayBeUnknown),
    ...peers.map(tryPeer),
  ]);
  return { peers: tried, dns: { cluster, outside } };
}

async function sdk(method, path, body) {
  for (; ; await pause(PAUSE_MS)) {
    const request = { method, body: JSON.stringify(body) };
    const reply = await fetch(`http://localhost:${AGONES_SDK_HTTP_PORT}${path}`, request).catch(ignore);
    if (reply?.ok) return reply.json();
  }
}

async function serverThat(isAwaited) {
  for (; ; await pause(PAUSE_MS)) {
    const server = await sdk('GET', '/gameserver');
    if (isAwaited(server)) return server;
  }
}

async function play() {
  // It may have waited for a port until long after its command was gone.
  const { object_meta: created } = await sdk('GET', '/gameserver');
  endIn(Math.max(0, Number(created.creation_timestamp) * 1000 + Number(LIFETIME_MS) - Date.now()));
  await sdk('POST', '/ready', {});
  const ordersOf = ({ object_meta }) => object_meta.annotations?.['kube-up.dev/check-orders'];
  const report = await carryOut(JSON.parse(ordersOf(await serverThat(ordersOf))));
  await sdk('PUT', '/metadata/annotation', { key: 'check-report', value: JSON.stringify(report) });
  // A match holds back `shrink` and `down`, so this one ends as soon as it has begun.
  await serverThat(({ status }) => status.state === 'Allocated');
  await sdk('POST', '/shutdown', {});
  process.exit(0);
}

if (!ECHO_ONLY) await play();
