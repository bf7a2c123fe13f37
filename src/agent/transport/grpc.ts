import {
  Code,
  ConnectError,
  type ConnectRouter,
  createContextKey,
  createContextValues,
  type HandlerContext,
} from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import { LIMITS } from '../limits.js';
import { SDK } from '../proto/sdk_pb.js';
import { CALLS } from '../sdk/calls.js';
import { toMessage } from '../sdk/message.js';
import { answer, type Caller } from './caller.js';

const HEALTH_PATH = `/${SDK.typeName}/${SDK.method.health.name}`;
const CALLER = createContextKey<Caller | undefined>(undefined);
const callers = new WeakMap<object, Caller>();

function callerOf({ values }: HandlerContext): Caller {
  const caller = values.get(CALLER);
  if (!caller) throw new ConnectError('the call came from no game', Code.Internal);
  return caller;
}

function routes(router: ConnectRouter): void {
  for (const call of CALLS) router.rpc(call.method, (request, context) => answer(call, callerOf(context), request));

  router.rpc(SDK.method.health, async (pings, context) => {
    const { game, limiter, ended } = callerOf(context);
    const unread = pings[Symbol.asyncIterator]();
    while (!(await unread.next()).done) {
      game.health.ping();
      await limiter.afterPing(ended);
    }
    return {};
  });

  router.rpc(SDK.method.watchGameServer, async function* (_request, context) {
    const { game, ended } = callerOf(context);
    for await (const server of game.watch(ended)) yield toMessage(server);
  });
}

// One router serves every game, so that a further game costs only its sockets.
const adapter = connectNodeAdapter({
  routes,
  connect: false,
  grpcWeb: false,
  acceptCompression: [],
  readMaxBytes: LIMITS.messageBytes,
  contextValues: (request) => createContextValues().set(CALLER, callers.get(request)),
});

export async function serveGrpc(
  request: Http2ServerRequest,
  response: Http2ServerResponse,
  caller: Caller,
): Promise<void> {
  try {
    const { limiter, ended } = caller;
    await (request.url === HEALTH_PATH ? limiter.enterHealthStream(ended) : limiter.enter(ended));
  } catch (error) {
    if (response.stream.destroyed || response.stream.closed) return;
    const { code, rawMessage } = ConnectError.from(error);
    const headers = { 'content-type': 'application/grpc', 'grpc-status': code, 'grpc-message': rawMessage };
    return response.stream.respond(headers, { endStream: true });
  }
  callers.set(request, caller);
  adapter(request, response);
}
