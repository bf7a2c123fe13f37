// One exchange with an autoscaler's webhook.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import * as z from 'zod';
import { type Clock, SECOND } from '../../base/clock.js';
import { messageOf, systemCode } from '../../base/errors.js';
import { readJsonBody } from '../../base/rest-json.js';
import type { KubeApi } from '../../kube/index.js';
import { Service } from '../../resources/core/index.js';
import { anyCase, check, type Fleet, formatProblem, MAX_REPLICAS, type WebhookPolicy } from '../../resources/index.js';
import type { Answer } from './decide.js';

export const WEBHOOK_TIMEOUT_MS = 15 * SECOND;
const MAX_REPLY_BYTES = 1024 * 1024;
const DEFAULT_PORT = 8000;

export interface WebhookContext {
  readonly api: KubeApi;
  readonly clock: Clock;
}

// Go reads JSON keys in any case, so webhooks written for Agones may well send `Response` and `Scale`.
const review = anyCase({
  response: anyCase({
    uid: z.string().optional(),
    scale: z.boolean().default(false),
    replicas: z.unknown().optional(),
  }),
});
const replicas = z.int().min(0).max(MAX_REPLICAS);

export function answerIn(body: unknown, uid: string): Answer {
  const nonsense = (problem: string): Answer => ({ failure: `The webhook's answer makes no sense: ${problem}.` });
  const parsed = check(review, body ?? {});
  if (!parsed.ok) return nonsense(parsed.problems.map(formatProblem).join('; '));
  const { response } = parsed.value;
  if (response.uid && response.uid !== uid) return nonsense('response.uid is not that of the request');
  if (!response.scale) return {};
  const size = check(replicas, response.replicas);
  return size.ok ? { replicas: size.value } : nonsense(`response.replicas ${size.problems[0]?.message}`);
}

export function urlOf({ url, service, caBundle }: WebhookPolicy): URL {
  if (!service) return new URL(url ?? '');
  const { name, namespace, port = DEFAULT_PORT, path = '' } = service;
  return Object.assign(new URL(`${caBundle ? 'https' : 'http'}://${name}.${namespace}.svc:${port}`), {
    pathname: path,
  });
}

/** Never throws: whatever goes wrong is the answer. */
export async function askWebhook(
  context: WebhookContext,
  webhook: WebhookPolicy,
  fleet: Fleet,
  signal: AbortSignal,
): Promise<Answer> {
  const uid = randomUUID();
  const { name, namespace, labels, annotations } = fleet.metadata;
  const status = { replicas: 0, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0, ...fleet.status };
  const body = JSON.stringify({ request: { uid, name, namespace, status, labels, annotations }, response: null });
  const call = new AbortController();
  const stop = (): void => call.abort();
  const cancelDeadline = context.clock.after(WEBHOOK_TIMEOUT_MS, stop);
  signal.addEventListener('abort', stop);
  try {
    const response = await post(context.api, webhook, body, call.signal);
    if (response.statusCode !== 200) return { failure: `The webhook answered HTTP ${response.statusCode}.` };
    const reply = await readJsonBody(response, MAX_REPLY_BYTES).catch((cause: unknown) => {
      // The parser's own message would quote the reply to whoever can read events.
      throw new Error('its reply is not a JSON object of at most 1 MiB', { cause });
    });
    return answerIn(reply, uid);
  } catch (error) {
    const cause = call.signal.aborted
      ? `no answer within ${WEBHOOK_TIMEOUT_MS / SECOND}s`
      : messageOf(error) || systemCode(error);
    return { failure: `The webhook failed: ${cause}.` };
  } finally {
    cancelDeadline();
    signal.removeEventListener('abort', stop);
    stop();
  }
}

async function post(api: KubeApi, webhook: WebhookPolicy, body: string, signal: AbortSignal): Promise<IncomingMessage> {
  const url = urlOf(webhook);
  const address = await serviceAddress(api, url.hostname, signal);
  const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
    method: 'POST',
    agent: false,
    signal,
    rejectUnauthorized: true,
    ca: webhook.caBundle && Buffer.from(webhook.caBundle, 'base64'),
    ...(address && { hostname: address, servername: url.hostname }),
    headers: { host: url.host, 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) },
  });
  // An error after the reply has begun also ends the reply, which is where it is noticed.
  request.on('error', () => undefined).end(body);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return response;
}

/** Spares the cluster's DNS, which a controller outside the cluster lacks. Nothing, if only DNS can tell. */
async function serviceAddress(api: KubeApi, hostname: string, signal: AbortSignal): Promise<string | undefined> {
  const [, name, namespace] = /^([^.]+)\.([^.]+)\.svc(?:\.cluster\.local\.?)?$/.exec(hostname) ?? [];
  if (!name) return undefined;
  const { spec } = await api.get(Service, { namespace, name }, { signal });
  return spec.clusterIP === 'None' ? undefined : (spec.externalName ?? spec.clusterIP);
}
