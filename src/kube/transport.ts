import type { IncomingMessage } from 'node:http';
import { Agent, type AgentOptions, request } from 'node:https';
import { createSecureContext } from 'node:tls';
import { type Clock, MINUTE, pause, SECOND } from '../base/clock.js';
import { formatDuration } from '../base/duration.js';
import type { CallOptions, Exchange } from './api.js';
import type { Connection } from './connection.js';
import { KubeApiError, KubeUnreachableError, type Status } from './errors.js';

export interface RawRequest extends CallOptions {
  readonly method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  /** Sent as JSON. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly onWarning?: (text: string) => void;
}

export interface TransportOptions {
  readonly clock: Clock;
  /** Also the field manager of writes that name none. */
  readonly userAgent: string;
  /** The deadline of a request that names none. */
  readonly timeoutMs: number;
}

// The API server closes a connection after 90 idle seconds; a request that met that would be lost.
const IDLE_SOCKET_MS = MINUTE;
const WRONG_CLOCK_MS = 15 * MINUTE;
const MOST_TRIES = 4;
const LONGEST_RETRY_AFTER_MS = 5 * SECOND;

interface Refusal {
  readonly error: KubeApiError;
  readonly retryAfterMs: number;
}

/** HTTPS with kept-alive connections. Their number is not capped, so no request waits behind another. */
export class Transport {
  onExchange: ((exchange: Exchange) => void) | undefined;
  private readonly agent: Agent;
  private readonly url: URL;

  constructor(
    private readonly connection: Connection,
    private readonly options: TransportOptions,
    tls: Pick<AgentOptions, 'rejectUnauthorized'> = { rejectUnauthorized: true },
  ) {
    const { server, ca, cert, key, servername } = connection;
    this.url = new URL(server);
    this.agent = new Agent({
      keepAlive: true,
      timeout: IDLE_SOCKET_MS,
      secureContext: createSecureContext({ ca, cert, key }),
      ...(servername ? { servername } : {}),
      ...tls,
    });
  }

  async text(raw: RawRequest): Promise<string> {
    let text = '';
    await this.stream(raw, (chunk) => (text += chunk));
    return text;
  }

  /** Passes on a successful reply's body as it arrives. The deadline covers all of it. */
  async stream(raw: RawRequest, onText: (text: string) => void): Promise<void> {
    const { clock } = this.options;
    const timeoutMs = raw.timeoutMs ?? this.options.timeoutMs;
    const deadline = clock.now() + timeoutMs;
    for (let tries = 1, left = timeoutMs; ; tries++, left = deadline - clock.now()) {
      const refusal = await this.exchange(raw, left, onText);
      if (!refusal) return;
      // A busy API server turns a request away before it does anything, so even a write is safe to repeat.
      const { error, retryAfterMs } = refusal;
      const canWait = retryAfterMs <= LONGEST_RETRY_AFTER_MS && clock.now() + retryAfterMs < deadline;
      if (error.code !== 429 || !canWait || tries === MOST_TRIES) throw error;
      await pause(clock, retryAfterMs, raw.signal);
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private exchange(raw: RawRequest, timeoutMs: number, onText: (text: string) => void): Promise<Refusal | undefined> {
    const { signal, path, method = 'GET' } = raw;
    const { clock } = this.options;
    const started = clock.now();
    const tell = (code?: number): void => this.onExchange?.({ method, path, code, ms: clock.now() - started });
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const body = raw.body === undefined ? undefined : Buffer.from(JSON.stringify(raw.body));
      const outgoing = request(this.url, {
        agent: this.agent,
        method,
        path: this.url.pathname.replace(/\/$/, '') + path + queryString(raw.query),
        headers: this.headers(raw, body),
      });
      let [answered, settled] = [false, false];
      const settle = (): boolean => {
        cancelDeadline();
        signal?.removeEventListener('abort', abort);
        const first = !settled;
        settled = true;
        return first;
      };
      const fail = (error: unknown): void => {
        if (!settle()) return;
        outgoing.destroy();
        reject(error instanceof Error ? error : new Error(String(error)));
      };
      const abort = (): void => fail(signal?.reason);
      const unreachable = (cause: unknown): void => {
        if (!answered && !settled) tell();
        // Whatever broke this connection has likely broken the idle ones, and each would cost a request to find out.
        if (!settled) for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
        fail(new KubeUnreachableError(this.connection.server, cause));
      };
      const cancelDeadline = clock.after(timeoutMs, () =>
        unreachable(new Error(`no answer within ${formatDuration(timeoutMs)}`)),
      );
      signal?.addEventListener('abort', abort);
      outgoing.on('error', unreachable).on('response', (response) => {
        answered = true;
        tell(response.statusCode);
        const succeeded = (response.statusCode ?? 0) < 300;
        let refusalText = '';
        if (raw.onWarning) warningsOf(response).forEach((text) => raw.onWarning?.(text));
        response.setEncoding('utf8').on('error', unreachable);
        response.on('data', (text: string) => {
          try {
            if (!succeeded) refusalText += text;
            else if (!settled) onText(text);
          } catch (error) {
            fail(error);
          }
        });
        response.on('end', () => {
          if (settle()) resolve(succeeded ? undefined : refusalOf(response, refusalText, clock.now()));
        });
      });
      outgoing.end(body);
    });
  }

  private headers(raw: RawRequest, body: Buffer | undefined): Record<string, string | number> {
    const { token } = this.connection;
    return {
      accept: 'application/json, */*',
      'user-agent': this.options.userAgent,
      ...(token ? { authorization: `Bearer ${typeof token === 'string' ? token : token()}` } : {}),
      ...(body ? { 'content-type': 'application/json', 'content-length': body.length } : {}),
      ...raw.headers,
    };
  }
}

function queryString(query: RawRequest['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`],
  );
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

function warningsOf(response: IncomingMessage): string[] {
  const quoted = (response.headers.warning ?? '').matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g);
  return [...quoted].map(([, text = '']) => text.replace(/\\(.)/g, '$1'));
}

function refusalOf({ statusCode: code = 0, headers }: IncomingMessage, text: string, now: number): Refusal {
  let status: Partial<Status> | null = null;
  try {
    status = JSON.parse(text) as Partial<Status> | null;
  } catch {
    // Proxies and health routes answer in plain text.
  }
  const message = status?.message ?? `The Kubernetes API answered ${code}: ${text.trim().slice(0, 500)}`;
  const aheadMs = now - Date.parse(headers.date ?? '');
  // A certificate that is made by a wrong clock is not valid yet, or no longer.
  const blamesClock = code === 401 && Math.abs(aheadMs) > WRONG_CLOCK_MS;
  const skew = `${formatDuration(Math.abs(aheadMs))} ${aheadMs > 0 ? 'ahead of' : 'behind'}`;
  return {
    error: blamesClock
      ? new KubeApiError(
          { ...status, code, message: `${message}. This machine's clock is ${skew} the master's.` },
          "Set this machine's clock.",
        )
      : new KubeApiError({ ...status, code, message }),
    retryAfterMs: Number(headers['retry-after'] ?? Infinity) * SECOND,
  };
}
