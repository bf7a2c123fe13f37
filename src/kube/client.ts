import { type Clock, SECOND, systemClock } from '../base/clock.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import {
  type ApplyOptions,
  type CallOptions,
  type DeleteOptions,
  type Draft,
  type Exchange,
  isRemoved,
  type KubeApi,
  type Listing,
  type ListOptions,
  type Patch,
  type Ref,
  type WatchEvent,
  type WatchOptions,
  type WriteOptions,
} from './api.js';
import type { Connection } from './connection.js';
import { type RawRequest, Transport, type TransportOptions } from './transport.js';
import { watchDecoder } from './watch-stream.js';

const DEFAULTS: TransportOptions = { clock: systemClock, userAgent: 'kube-up', timeoutMs: 30 * SECOND };
const PAGE_SIZE = 500;
const WATCH_GRACE_MS = 30 * SECOND;

interface Page<T> {
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

/** The URL path of a kind's collection, or of one object or its subresource. */
export function pathOf(kind: Kind, { namespace, name }: Partial<Ref> = {}, subresource?: string): string {
  if (name === '') throw new RangeError(`A ${kind.kind} cannot have an empty name`);
  const parts = [kind.apiVersion.includes('/') ? '/apis' : '/api', kind.apiVersion];
  if (kind.namespaced && namespace) parts.push('namespaces', encodeURIComponent(namespace));
  parts.push(kind.plural);
  if (name !== undefined) parts.push(encodeURIComponent(name));
  if (subresource) parts.push(subresource);
  return parts.join('/');
}

export class KubeClient implements KubeApi {
  private readonly transport: Transport;
  private readonly userAgent: string;

  constructor(
    readonly connection: Connection,
    {
      clock = DEFAULTS.clock,
      userAgent = DEFAULTS.userAgent,
      timeoutMs = DEFAULTS.timeoutMs,
    }: Partial<TransportOptions> = {},
  ) {
    this.userAgent = userAgent;
    this.transport = new Transport(connection, { clock, userAgent, timeoutMs });
  }

  get<T extends KubeObject>(kind: Kind<T>, ref: Ref, options?: CallOptions): Promise<T> {
    return this.request({ ...options, path: pathOf(kind, ref) });
  }

  async list<T extends KubeObject>(kind: Kind<T>, options: ListOptions<T> = {}): Promise<Listing<T>> {
    const { namespace, labelSelector, fieldSelector, trim = (object) => object, ...call } = options;
    const items: T[] = [];
    for (let next: string | undefined; ;) {
      const query = { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: next };
      const page: Page<T> = await this.request({ ...call, path: pathOf(kind, { namespace }), query });
      // The items of a built-in kind's list do not say what they are.
      for (const item of page.items ?? []) items.push(trim(typed(kind, item)));
      next = page.metadata.continue;
      if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  create<T extends KubeObject>(kind: Kind<T>, object: NoInfer<Draft<T>>, options: WriteOptions = {}): Promise<T> {
    const { namespace, name } = object.metadata;
    const path = pathOf(kind, { namespace, name: options.subresource ? name : undefined }, options.subresource);
    return this.write({ method: 'POST', path, body: typed(kind, object) }, options);
  }

  replace<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, options: WriteOptions = {}): Promise<T> {
    const path = pathOf(kind, object.metadata, options.subresource);
    return this.write({ method: 'PUT', path, body: typed(kind, object) }, options);
  }

  patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, patch: Patch, options: WriteOptions = {}): Promise<T> {
    const [format, body] =
      'merge' in patch
        ? ['merge', patch.merge]
        : 'json' in patch
          ? ['json', patch.json]
          : ['strategic-merge', patch.strategic];
    const headers = { 'content-type': `application/${format}-patch+json` };
    return this.write({ method: 'PATCH', path: pathOf(kind, ref, options.subresource), headers, body }, options);
  }

  apply<T extends KubeObject>(
    kind: Kind<T>,
    object: KubeObject & Partial<NoInfer<T>>,
    options: ApplyOptions = {},
  ): Promise<T> {
    const { force = true, fieldManager = this.userAgent } = options;
    const path = pathOf(kind, object.metadata, options.subresource);
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    const body = typed(kind, object);
    return this.write({ method: 'PATCH', path, headers, body, query: { force } }, { ...options, fieldManager });
  }

  async delete<T extends KubeObject>(kind: Kind<T>, ref: Ref, options: DeleteOptions = {}): Promise<T | undefined> {
    const { preconditions, gracePeriodSeconds, propagationPolicy, signal, timeoutMs } = options;
    const body = {
      preconditions: preconditions && { uid: preconditions.uid, resourceVersion: preconditions.resourceVersion },
      gracePeriodSeconds,
      propagationPolicy,
    };
    const reply = await this.request<T>({ method: 'DELETE', path: pathOf(kind, ref), body, signal, timeoutMs });
    return reply.metadata.deletionTimestamp && !isRemoved(reply) ? reply : undefined;
  }

  watch<T extends KubeObject>(
    kind: Kind<T>,
    options: WatchOptions,
    onEvent: (event: WatchEvent<T>) => void,
  ): Promise<void> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, timeoutSeconds, signal } = options;
    const query = {
      watch: true,
      allowWatchBookmarks: true,
      labelSelector,
      fieldSelector,
      resourceVersion,
      timeoutSeconds,
    };
    const timeoutMs = timeoutSeconds * SECOND + WATCH_GRACE_MS;
    return this.stream({ path: pathOf(kind, { namespace }), query, signal, timeoutMs }, watchDecoder(onEvent));
  }

  onExchange(listener: (exchange: Exchange) => void): void {
    this.transport.onExchange = listener;
  }

  /** Any JSON request, such as discovery or an eviction. */
  async request<T>(raw: RawRequest): Promise<T> {
    return JSON.parse(await this.text(raw)) as T;
  }

  /** Any request whose reply is plain text, such as a log or `/readyz`. */
  text(raw: RawRequest): Promise<string> {
    return this.transport.text(raw);
  }

  /** Passes on a reply as it arrives. The deadline covers all of it. */
  stream(raw: RawRequest, onText: (text: string) => void): Promise<void> {
    return this.transport.stream(raw, onText);
  }

  /** Ends every connection, and with them any request in flight. Idle ones keep no process alive. */
  close(): void {
    this.transport.close();
  }

  private write<T>(raw: RawRequest, options: WriteOptions): Promise<T> {
    const { dryRun, fieldManager, fieldValidation, signal, timeoutMs, onWarning } = options;
    const query = { ...raw.query, dryRun: dryRun ? 'All' : undefined, fieldManager, fieldValidation };
    return this.request({ ...raw, query, signal, timeoutMs, onWarning });
  }
}

/**
 * The data of kubeadm's public cluster-info, which is how a client first learns the cluster's authority.
 * This is the one request that cannot verify the server, so it sends no credential, and the caller must check
 * the reply's signature against a join token before believing it.
 */
export async function fetchUnverifiedClusterInfo(
  server: string,
  { clock = DEFAULTS.clock, ...call }: CallOptions & { readonly clock?: Clock } = {},
): Promise<Record<string, string>> {
  const transport = new Transport({ server }, { ...DEFAULTS, clock }, { rejectUnauthorized: false });
  try {
    const text = await transport.text({ ...call, path: '/api/v1/namespaces/kube-public/configmaps/cluster-info' });
    return (JSON.parse(text) as { data?: Record<string, string> }).data ?? {};
  } finally {
    transport.close();
  }
}

const typed = <T extends object>({ apiVersion, kind }: Kind, object: T): T => ({ apiVersion, kind, ...object });
