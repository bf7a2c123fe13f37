// Serves the page's files, which hold no data, and lets in the WebSockets that know the secret.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type RawData, type WebSocket, WebSocketServer } from 'ws';
import * as z from 'zod';
import { type Clock, SECOND } from '../base/clock.js';
import { messageOf, systemCode, UsageError } from '../base/errors.js';
import { jsonIn } from '../base/json.js';
import { packagePath } from '../base/package-files.js';
import { type FromPage, REFUSED, type Subject, SUBJECT_KINDS, type ToPage } from './protocol.js';
import { isSecret, newSecrets, type Secrets } from './secrets.js';

// Not `localhost`, which may lead to another user's listener on ::1.
const ADDRESS = '127.0.0.1';
const SECRET_WITHIN_MS = 30 * SECOND;
const LARGEST_MESSAGE = 8192;

const FILES = {
  '/': ['index.html', 'text/html'],
  '/main.js': ['main.js', 'text/javascript'],
  '/style.css': ['style.css', 'text/css'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
} as const;

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

const fromPage: z.ZodType<FromPage> = z.discriminatedUnion('type', [
  z.object({ type: z.literal('secrets'), secrets: z.array(z.string()).max(3) }),
  z.object({ type: z.literal('open'), subject: z.object({ kind: z.enum(SUBJECT_KINDS), key: z.string() }).nullable() }),
]);

interface PageServerOptions {
  /** 0 takes any free one. */
  readonly port: number;
  readonly resumeKey: string;
  readonly clock: Clock;
  /** Told of each page that is let in. It returns what to do when that page opens something. */
  readonly onPage: (socket: WebSocket) => (subject: Subject | null) => void;
}

export interface PageServer {
  /** With the secret in its fragment, which a browser sends nowhere. */
  readonly url: string;
  readonly port: number;
  close(): void;
}

/** A name that its owner has pointed at loopback is refused. Any port will do, since a tunnel may lead here. */
const isOurHost = ({ headers }: IncomingMessage): boolean => headers.host?.replace(/:\d+$/, '') === ADDRESS;

/** A browser lets any page open a WebSocket, but says which page it is. */
const isOurPage = (request: IncomingMessage): boolean =>
  isOurHost(request) && request.url === '/live' && request.headers.origin === `http://${request.headers.host}`;

export async function servePage(options: PageServerOptions): Promise<PageServer> {
  const files = new Map<string, { body: Buffer; type: string }>();
  for (const [path, [name, type]] of Object.entries(FILES)) {
    files.set(path, { body: await readFile(packagePath('dist', 'ui', name)), type });
  }
  const server = createServer((request, response) => {
    const answer = (code: number, body: Buffer | string, type = 'text/plain'): void =>
      void response.writeHead(code, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
    const file = files.get(request.url?.split('?')[0] ?? '');
    if (!isOurHost(request)) answer(403, `Open this page at ${ADDRESS}, with the link that kube-up ui printed.`);
    else if (request.method !== 'GET' && request.method !== 'HEAD') answer(405, 'This server only reads.');
    else if (file) answer(200, file.body, file.type);
    else answer(404, 'Not found.');
  });
  const port = await listen(server, options.port);
  const secrets = newSecrets(options.resumeKey, port);
  const verifyClient = ({ req }: { req: IncomingMessage }): boolean => isOurPage(req);
  const sockets = new WebSocketServer({ server, maxPayload: LARGEST_MESSAGE, verifyClient });
  sockets.on('connection', (socket) => greet(socket, secrets, options));
  return {
    url: `http://${ADDRESS}:${port}/#secret=${secrets.secret}`,
    port,
    close() {
      for (const socket of sockets.clients) socket.terminate();
      server.close().closeAllConnections();
    },
  };
}

async function listen(server: Server, port: number): Promise<number> {
  try {
    await once(server.listen(port, ADDRESS), 'listening');
    return (server.address() as AddressInfo).port;
  } catch (cause) {
    const why =
      systemCode(cause) === 'EADDRINUSE' ? 'another program has it, perhaps another `kube-up ui`' : messageOf(cause);
    throw new UsageError(`Cannot serve the page on port ${port}: ${why}.`, {
      cause,
      remedy: 'Pick another with --port.',
    });
  }
}

const parsed = (data: RawData): FromPage | undefined => jsonIn((data as Buffer).toString(), fromPage);

/** A socket has one try, and until then is told only the name of the run. */
function greet(socket: WebSocket, secrets: Secrets, { clock, onPage }: PageServerOptions): void {
  const send = (message: ToPage): void => socket.send(JSON.stringify(message));
  const cancelDeadline = clock.after(SECRET_WITHIN_MS, () => socket.terminate());
  socket.on('error', () => socket.terminate()).on('close', cancelDeadline);
  socket.once('message', (first) => {
    const offer = parsed(first);
    if (offer?.type !== 'secrets' || !offer.secrets.some((one) => isSecret(secrets, one))) return socket.close(REFUSED);
    cancelDeadline();
    send({ type: 'welcome', secret: secrets.secret, resumeKey: secrets.resumeKey });
    const open = onPage(socket);
    socket.on('message', (data) => {
      const message = parsed(data);
      if (message?.type === 'open') open(message.subject);
    });
  });
  send({ type: 'challenge', run: secrets.run });
}
