import type { Kind, KubeObject } from '../../src/base/kube-object.js';
import {
  type Connection,
  KubeClient,
  type RawRequest,
  type WatchEvent,
  type WatchOptions,
} from '../../src/kube/index.js';

export interface Write {
  method: string;
  path: string;
  body: unknown;
}

/** Stands between a request and the API server. It may wait, act first, or fail after `send`. */
export type Meddler = (request: Write, send: () => Promise<string>) => Promise<string>;

/** A real client that records its writes, and whose requests and watches a test can disturb. */
export class MeddlingApi extends KubeClient {
  readonly writes: Write[] = [];
  readonly meddlers = new Set<Meddler>();
  /** Says how long a watch event is held back. Later events of that watch stay behind it. Infinity deafens the watch. */
  lagOf: (kind: Kind, object: KubeObject) => number = () => 0;

  constructor(connection: Connection) {
    super(connection, { userAgent: 'kube-up-controller' });
  }

  /** The writes to one namespace, events included. */
  writesIn(namespace: string, method?: string, plural = '') {
    const inside = new RegExp(`/namespaces/${namespace}/${plural}\\b`);
    return this.writes.filter((write) => inside.test(write.path) && (!method || write.method === method));
  }

  override text(raw: RawRequest) {
    const request = { method: raw.method ?? 'GET', path: raw.path, body: raw.body };
    if (request.method !== 'GET') this.writes.push(request);
    let send = () => super.text(raw);
    for (const meddler of this.meddlers) send = meddler.bind(undefined, request, send);
    return send();
  }

  override async watch<T extends KubeObject>(
    kind: Kind<T>,
    options: WatchOptions,
    onEvent: (event: WatchEvent<T>) => void,
  ) {
    let delivered = Promise.resolve();
    let isDeaf = false;
    try {
      await super.watch(kind, options, (event) => {
        const lag = this.lagOf(kind, event.object);
        isDeaf ||= lag === Infinity;
        if (isDeaf) return;
        const due = lag > 0 ? new Promise((resolve) => setTimeout(resolve, lag)) : undefined;
        delivered = Promise.all([delivered, due]).then(() => void (options.signal.aborted || onEvent(event)));
      });
    } finally {
      if (!options.signal.aborted) await delivered;
    }
  }
}
