// The JSON that Agones's REST clients send and expect in place of protobuf messages and gRPC errors.
import { type DescMessage, fromJson, type JsonObject, type MessageShape, toJson } from '@bufbuild/protobuf';
import { Code, ConnectError } from '@connectrpc/connect';
import type { Readable } from 'node:stream';
import { messageOf } from './errors.js';

/** What an HTTP/1 and an HTTP/2 response have in common. */
export interface JsonResponse {
  writeHead(status: number, headers: Record<string, string | number>): unknown;
  end(body: string): unknown;
}

const HTTP_STATUS: Partial<Record<Code, number>> = {
  [Code.Canceled]: 499,
  [Code.InvalidArgument]: 400,
  [Code.DeadlineExceeded]: 504,
  [Code.NotFound]: 404,
  [Code.AlreadyExists]: 409,
  [Code.PermissionDenied]: 403,
  [Code.ResourceExhausted]: 429,
  [Code.FailedPrecondition]: 400,
  [Code.Aborted]: 409,
  [Code.OutOfRange]: 400,
  [Code.Unimplemented]: 501,
  [Code.Unavailable]: 503,
  [Code.Unauthenticated]: 401,
};

const invalid = (message: string): ConnectError => new ConnectError(message, Code.InvalidArgument);

export async function readBodyText(request: Readable, maxBytes: number): Promise<string> {
  const parts: Buffer[] = [];
  let size = 0;
  // Destroying the request would take the reply's socket with it.
  for await (const part of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += part.length;
    if (size > maxBytes) throw new ConnectError(`the body is larger than ${maxBytes} bytes`, Code.ResourceExhausted);
    parts.push(part);
  }
  // Trimming also drops a byte order mark, and some engines send their string's closing NUL.
  return Buffer.concat(parts).toString('utf8').replace(/\0$/, '').trim();
}

/**
 * The largest int64 and uint64, which clients give for "no limit", are rounded up out of range when read as numbers.
 * This rounds them down instead. No reader keeps more than 53 bits.
 */
const within64Bits = (_key: string, value: unknown): unknown =>
  value === 2 ** 63 || value === 2 ** 64 ? value * (1 - Number.EPSILON) : value;

/** The request's JSON object, or nothing if it has no body. */
export async function readJsonBody(request: Readable, maxBytes: number): Promise<JsonObject | undefined> {
  const text = await readBodyText(request, maxBytes);
  if (text === '') return undefined;
  let body: unknown;
  try {
    body = JSON.parse(text, within64Bits);
  } catch (error) {
    throw invalid(`the body is not JSON: ${messageOf(error)}`);
  }
  if (typeof body !== 'object' || Array.isArray(body)) throw invalid('the body must be a JSON object');
  return (body ?? {}) as JsonObject;
}

/** Takes a field under its own name or in camel case, and ignores unknown ones. */
export function fromRestJson<T extends DescMessage>(schema: T, json: JsonObject): MessageShape<T> {
  try {
    return fromJson(schema, json, { ignoreUnknownFields: true });
  } catch (error) {
    throw invalid(messageOf(error));
  }
}

/** Writes each field under the name that the .proto file gives it, zero values too. */
export function toRestJson<T extends DescMessage>(schema: T, message: MessageShape<T>): JsonObject {
  return toJson(schema, message, { useProtoFieldName: true, alwaysEmitImplicit: true }) as JsonObject;
}

export function sendJson(response: JsonResponse, status: number, body: unknown): void {
  const text = JSON.stringify(body);
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) });
  response.end(text);
}

export function sendRpcError(response: JsonResponse, error: unknown): void {
  const { code, rawMessage } = ConnectError.from(error);
  sendJson(response, HTTP_STATUS[code] ?? 500, { code, message: rawMessage, details: [] });
}
