// The front judges only a role's calls. This proxy before it judges an operator's, with the same code.
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { CONTROL_PATH } from '../../src/local/front/control.js';
import { accessesOf } from '../../src/local/front/iam/accesses.js';
import { isAllowed } from '../../src/local/front/iam/policy.js';
import { denied } from '../../src/local/front/refusals.js';
import { errorMessage, readCall } from '../../src/local/front/wire.js';

// It knows no tags and no roles, so a policy that depends on those refuses.
const ACCOUNT = { id: '123456789012', tagsOf: async () => ({}), roleIn: async () => undefined };

/** It keeps each action that it allowed or refused, so that a refusal shows even if the caller swallows it. */
export async function startPolicyGate(front: string, policy: unknown) {
  const [allowed, refused] = [new Set<string>(), new Set<string>()];

  async function refusalOf({ url = '', headers }: IncomingMessage, body: Buffer) {
    if (url.startsWith(CONTROL_PATH)) return undefined;
    const call = readCall(headers, body);
    const accesses = await accessesOf(call, ACCOUNT);
    for (const access of accesses) (isAllowed([policy], access) ? allowed : refused).add(access.action);
    return accesses.every((access) => isAllowed([policy], access))
      ? undefined
      : errorMessage(call.service, denied(call));
  }

  async function answer(incoming: IncomingMessage, response: ServerResponse) {
    const { method, url: path, headers } = incoming;
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const refusal = await refusalOf(incoming, body);
    if (refusal) return response.writeHead(refusal.status, { 'content-type': refusal.contentType }).end(refusal.body);
    request(front, { method, path, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    )
      .on('error', () => response.destroy())
      .end(body);
  }

  const server = createServer((incoming, response) => void answer(incoming, response));
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { endpoint, allowed, refused, close: () => server.close().closeAllConnections() };
}

export type PolicyGate = Awaited<ReturnType<typeof startPolicyGate>>;
