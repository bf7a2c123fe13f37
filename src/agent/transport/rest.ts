import type { JsonObject } from '@bufbuild/protobuf';
import { Code, ConnectError } from '@connectrpc/connect';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { fromRestJson, readJsonBody, sendJson, sendRpcError, toRestJson } from '../../base/rest-json.js';
import type { GameServer } from '../../resources/index.js';
import { LIMITS } from '../limits.js';
import { GameServerSchema } from '../proto/sdk_pb.js';
import { type Call, CALLS } from '../sdk/calls.js';
import { quoted } from '../sdk/edits.js';
import { toMessage } from '../sdk/message.js';
import { answer, type Caller } from './caller.js';

export const WATCH_ROUTE = 'GET /watch/gameserver';
export const HEALTH_ROUTE = 'POST /health';

const ROUTES = CALLS.map((call) => ({ call, pattern: new RegExp(`^${call.route.replace('*', '([^/]+)')}$`) }));

export const routeOf = ({ method, url = '' }: IncomingMessage): string => `${method} ${url.split('?', 1)[0]}`;

const queryOf = ({ url = '' }: IncomingMessage): URLSearchParams => new URLSearchParams(url.replace(/^[^?]*/, ''));

export const watchEvent = (server: GameServer): string =>
  JSON.stringify({ result: toRestJson(GameServerSchema, toMessage(server)) });

function findCall(route: string): { call: Call; part: string } {
  for (const { call, pattern } of ROUTES) {
    const [found, part = ''] = pattern.exec(route) ?? [];
    if (found === undefined) continue;
    try {
      return { call, part: decodeURIComponent(part) };
    } catch {
      throw new ConnectError(`${quoted(part)} is not valid in a path`, Code.InvalidArgument);
    }
  }
  throw new ConnectError(`the SDK has no route ${quoted(route)}`, Code.NotFound);
}

async function reply(route: string, query: URLSearchParams, body: JsonObject, caller: Caller): Promise<JsonObject> {
  if (route === HEALTH_ROUTE) return {};
  const { call, part } = findCall(route);
  const request = fromRestJson(call.method.input, call.fromRest?.(body, part, query) ?? body);
  return toRestJson(call.method.output, await answer(call, caller, request));
}

async function streamWatch(response: ServerResponse, { game, ended }: Caller): Promise<void> {
  for await (const server of game.watch(ended)) {
    if (!response.headersSent) response.writeHead(200, { 'content-type': 'application/json' });
    if (!response.write(`${watchEvent(server)}\n`)) await once(response, 'drain', { signal: ended });
  }
}

export async function serveRest(request: IncomingMessage, response: ServerResponse, caller: Caller): Promise<void> {
  const route = routeOf(request);
  // A ping counts even if its call is refused: a game that is too busy is still alive.
  if (route === HEALTH_ROUTE) caller.game.health.ping();
  try {
    await caller.limiter.enter(caller.ended);
    if (route === WATCH_ROUTE) return await streamWatch(response, caller);
    const body = (await readJsonBody(request, LIMITS.messageBytes)) ?? {};
    sendJson(response, 200, await reply(route, queryOf(request), body, caller));
  } catch (error) {
    if (caller.ended.aborted || response.headersSent) return void response.destroy();
    // The rest of the body is never read, so the connection cannot carry another call.
    if (!request.complete) response.setHeader('connection', 'close');
    sendRpcError(response, error);
  }
}
