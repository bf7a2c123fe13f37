// `kube-up ui`: watches a cluster, and serves it as a live page on loopback.
import { setMaxListeners } from 'node:events';
import { systemClock as clock } from '../base/clock.js';
import { foldersFrom } from '../base/folders.js';
import { anySignal } from '../base/signals.js';
import { Masters } from '../kube/index.js';
import type { OperationContext } from '../operations/context.js';
import { machinePrices, withCluster } from '../operations/index.js';
import { Broadcast } from './broadcast.js';
import { CostMeter } from './cost.js';
import { type Hints, hintsFor } from './hints.js';
import { Overview } from './overview.js';
import { resumeKeyIn } from './secrets.js';
import { type PageServer, servePage } from './server.js';
import { Watches } from './watches.js';

interface UiOptions {
  readonly port: number;
  readonly hints: Hints;
  readonly onListening: (place: Pick<PageServer, 'url' | 'port'>) => void;
}

/** Runs until the context's signal aborts, or its kubeconfig is revoked. */
export function runUi(context: OperationContext, { port, hints, onListening }: UiOptions): Promise<void> {
  return withCluster(context, async (cluster) => {
    const { client, info, namespace } = cluster;
    const masters = new Masters([client.connection, ...cluster.masters], clock);
    const watches = new Watches(masters, clock, namespace);
    // What there is to say about the login has been said once.
    const quiet = { ...context, progress: () => undefined };
    const costMeter = cluster.kubeconfig
      ? undefined
      : new CostMeter((machines) => machinePrices(quiet, machines), clock);
    const overview = new Overview(watches, {
      info,
      name: cluster.contextName,
      hints: hintsFor(cluster, hints),
      costMeter,
    });
    const broadcast = new Broadcast(overview, masters, clock);
    const resumeKey = await resumeKeyIn(foldersFrom(context.env).state);
    const server = await servePage({ port, resumeKey, clock, onPage: (socket) => broadcast.add(socket) });
    const ending = new AbortController();
    const signal = anySignal(ending.signal, cluster.signal);
    setMaxListeners(0, signal);
    try {
      onListening({ url: server.url, port: server.port });
      await Promise.all([masters, watches, broadcast].map((part) => part.run(signal)));
    } finally {
      ending.abort();
      server.close();
    }
  });
}
