// What the game needs besides its socket: a name outside the cluster, and a Service on a minion.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { get } from 'node:http';

const EVERY_MS = 1000;
const WITHIN_MS = 10_000;

/** Each name is new, so that no cache can answer it. */
const resolveOutside = () => lookup(`${Date.now()}.${process.env.OUTSIDE_DOMAIN}`, { family: 4 });

async function callService() {
  const options = { agent: false, family: 4, signal: AbortSignal.timeout(WITHIN_MS) };
  const [reply] = await once(get(process.env.SERVICE_URL, options), 'response');
  if (reply.resume().statusCode !== 200) throw new Error(`the Service answered ${reply.statusCode}`);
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
