// The least of a gRPC client for the SDK, so that a game starts in a fraction of the official one's time.
import { connect } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';

const EMPTY_MESSAGE = Buffer.alloc(5);
const PING_EVERY_MS = 2000;
const TRIES = 60;

const ignore = () => undefined;
const dial = () => connect(`http://127.0.0.1:${process.env.AGONES_SDK_GRPC_PORT}`).on('error', ignore);
const open = (session, method) =>
  session
    .request({ ':method': 'POST', ':path': `/agones.dev.sdk.SDK/${method}`, 'content-type': 'application/grpc' })
    .on('error', ignore);

/** Makes a call that has no arguments, until it succeeds. Returns the reply's bytes. */
export async function call(method) {
  for (let tries = 0; tries < TRIES; tries++) {
    const session = dial();
    const stream = open(session, method).end(EMPTY_MESSAGE);
    const parts = [];
    stream.on('data', (part) => parts.push(part));
    const status = await new Promise((resolve) =>
      stream.on('trailers', (trailers) => resolve(trailers['grpc-status'])).on('close', resolve),
    );
    session.destroy();
    if (status === '0') return Buffer.concat(parts);
    await sleep(1000);
  }
  throw new Error(`${method} failed ${TRIES} times`);
}

/** Opens one health stream and one watch. As in the official SDKs, neither is ever reopened. */
export function openStreams(onBreak) {
  const session = dial();
  const health = open(session, 'Health').resume();
  const watch = open(session, 'WatchGameServer').on('close', onBreak).end(EMPTY_MESSAGE);
  const pings = setInterval(() => health.destroyed || health.write(EMPTY_MESSAGE), PING_EVERY_MS);
  return { watch, stopPings: () => clearInterval(pings) };
}
