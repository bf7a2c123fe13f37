// What the game needs besides its socket: a name outside the cluster, and a Service on a minion.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { get } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const EVERY_MS = 1000;
const WITHIN_MS = 10_000;
const REFUSED_WITHIN_MS = 500;
const TRIES = 30;

/** Each name is new, so that no cache can answer it. */
const resolveOutside = () => lookup(`${Date.now()}.${process.env.OUTSIDE_DOMAIN}`, { family: 4 });

async function callService() {
  const options = { agent: false, family: 4, signal: AbortSignal.timeout(WITHIN_MS) };
  const [reply] = await once(get(process.env.SERVICE_URL, options), 'response');
  if (reply.resume().statusCode !== 200) throw new Error(`the Service answered ${reply.statusCode}`);
}

/** kube-proxy refuses at once for a Service with no pod. No other fault is waited for, as the errands must meet it. */
async function hasNoPod() {
  const { GAME_DAY_BACKEND_SERVICE_HOST: host, GAME_DAY_BACKEND_SERVICE_PORT: port } = process.env;
  const socket = connect({ host, port: Number(port), signal: AbortSignal.timeout(REFUSED_WITHIN_MS) });
  const error = await once(socket, 'connect').then(
    () => undefined,
    (error) => error,
  );
  socket.destroy();
  return error?.code === 'ECONNREFUSED';
}

/** After a restore every minion is new, and the first game can start before the Service's first pod. */
export async function untilServiceHasPod() {
  for (let tries = 0; tries < TRIES && (await hasNoPod()); tries++) await sleep(EVERY_MS);
}

/** Runs both once a second, with no second try, while `tallyOf` gives a match's tally to count them in. */
export function runErrands(tallyOf) {
  setInterval(() => {
    const tally = tallyOf();
    if (!tally) return;
    for (const errand of [resolveOutside, callService]) {
      errand().then(
        () => tally.done++,
        (error) => (tally.failure ??= `${errand.name}: ${error.message}`),
      );
    }
  }, EVERY_MS);
}
