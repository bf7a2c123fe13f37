// A game that takes its orders on stdin, one a line.
import { once } from 'node:events';
import { get, request } from 'node:http';
import { createInterface } from 'node:readline';
import { call, openStreams } from '../game-day/sdk.mjs';

const REST = `http://127.0.0.1:${process.env.AGONES_SDK_HTTP_PORT}`;
const { watch, stopPings } = openStreams(() => process.exit(1));

/** Leaves its connection open, as a careless client does. */
async function useRest() {
  const body = JSON.stringify({ key: 'round', value: String(Date.now()) });
  (await once(request(`${REST}/metadata/label`, { method: 'PUT' }).end(body), 'response'))[0].resume();
  const [lines] = await once(get(`${REST}/watch/gameserver`), 'response');
  await once(lines, 'data');
  lines.destroy();
}

const orders = {
  ready: () => useRest().then(() => call('Ready')),
  shutdown: () => useRest().then(() => call('Shutdown')),
  hang: stopPings,
  crash: () => process.exit(1),
};

await once(watch, 'data');
await call('Ready');
for await (const order of createInterface(process.stdin)) await orders[order]();
process.exit(0);
