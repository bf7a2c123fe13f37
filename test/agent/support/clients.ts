import { createRequire } from 'node:module';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';

/** What a test reads of the official SDK's GameServer. */
export interface Shown {
  objectMeta: { name: string; labelsMap: [string, string][]; annotationsMap: [string, string][] };
  status: { state: string; address: string; portsList: { name: string; port: number }[] };
}

/** Calls a method of the official Node SDK by its path, such as `beta.getCounterCount`. */
export type SdkCall = <T = unknown>(method: string, ...args: unknown[]) => Promise<T>;

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- parsed JSON
export type RestCall = (method: string, path: string, body?: unknown) => Promise<{ status: number; body: any }>;

type Methods = Record<string, (...args: unknown[]) => Promise<never>>;
const AgonesSdk = createRequire(import.meta.url)('@google-cloud/agones-sdk') as new () => Methods;

/** The official client, connected until the test ends. */
export async function officialSdk(port: number): Promise<SdkCall> {
  process.env.AGONES_SDK_GRPC_PORT = String(port);
  const sdk = new AgonesSdk();
  onTestFinished(() => sdk.close!());
  await sdk.connect!();
  return (method, ...args) => {
    const [name = '', group] = method.split('.').reverse();
    return (group ? (sdk[group] as unknown as Methods) : sdk)[name]!(...args);
  };
}

/** A body that is text goes as it is. */
export const restClient =
  (port: number): RestCall =>
  async (method, path, body) => {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    const reply = await fetch(`http://127.0.0.1:${port}${path}`, { method, body: text });
    return { status: reply.status, body: await reply.json() };
  };

export interface WatchEvent {
  result: { object_meta: { annotations: Record<string, string> }; status: { state: string } };
}

/** The events of a REST watch, as they come. */
export async function restWatch(port: number) {
  const events: WatchEvent[] = [];
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const reply = await fetch(`http://127.0.0.1:${port}/watch/gameserver`, { signal: stop.signal });
  const read = async () => {
    let rest = '';
    for await (const text of reply.body!.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + text).split('\n');
      rest = lines.pop()!;
      events.push(...lines.map((line) => JSON.parse(line) as WatchEvent));
    }
  };
  read().catch(() => undefined);
  return { status: reply.status, events, stop: () => stop.abort() };
}

export function webSocketWatch(port: number, headers = {}) {
  const events: WatchEvent[] = [];
  const socket = new WebSocket(`ws://127.0.0.1:${port}/watch/gameserver`, { headers });
  socket.on('message', (data: Buffer) => events.push(JSON.parse(data.toString()) as WatchEvent));
  socket.on('error', () => undefined);
  onTestFinished(() => socket.terminate());
  return { socket, events };
}
