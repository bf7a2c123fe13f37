// The game of the game day. A datagram is `PLAY TICKET`, or `END TICKET Ready|Shutdown`.
// The answer says whose match the game is playing, and how that match's errands have gone.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { runErrands, untilServiceHasPod } from './errands.mjs';
import { call, openStreams } from './sdk.mjs';

const state = { server: hostname(), version: process.env.VERSION, ticket: null, streamsBroke: false, warned: false };
const finished = new Set();

let lastEnd;

/** An agent that crashed may have answered our last call, and not stored it. */
async function afterBreak() {
  state.streamsBroke = true;
  if (!lastEnd) return;
  const { ticket, method } = lastEnd;
  const stored = await call('GetGameServer');
  if (stored.includes('Allocated') && stored.includes(ticket)) await call(method);
}

const { watch } = openStreams(afterBreak);
watch.on('data', (bytes) => (state.warned ||= bytes.includes('kube-up.dev/spot-interruption')));

const socket = createSocket('udp4').on('message', (datagram, player) => {
  const [order, ticket, method] = datagram.toString().split(' ');
  if (order === 'PLAY' && !finished.has(ticket) && !state.ticket)
    Object.assign(state, { ticket, errands: { done: 0 } });
  socket.send(JSON.stringify(state), player.port, player.address);
  if (order !== 'END' || ticket !== state.ticket) return;
  finished.add(ticket);
  state.ticket = null;
  void call(method).then(() => (lastEnd = { ticket, method }));
});

runErrands(() => state.ticket && state.errands);
process.on('SIGTERM', () => process.exit(0));
await once(socket.bind(7654), 'listening');
await untilServiceHasPod();
await call('Ready');
