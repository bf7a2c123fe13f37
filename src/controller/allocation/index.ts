import { keyOf, KubeApiError } from '../../kube/index.js';
import { ConfigMap } from '../../resources/core/index.js';
import { GameServer } from '../../resources/index.js';
import { cacheOf, type ControllerContext, type Part } from '../context.js';
import type { Peers } from '../standby/index.js';
import { runTogether } from '../term.js';
import { missingKeys } from './actions.js';
import { aggregatedApi } from './aggregated-api.js';
import { Allocator, type Outcome } from './allocator.js';
import { FRONT_PROXY_SETTINGS, frontProxyGuard } from './front-proxy.js';
import { allocationMetrics } from './metrics.js';
import { refusalKeeper } from './refusals.js';
import { type Allocate, statusOf } from './reply.js';
import { AllocatorService } from './service.js';
import { certificateKeeper } from './service-certificate.js';

const notLeading = (): Error =>
  new KubeApiError({ code: 503, message: 'The controller is starting, or does not lead.' });

/** Hands out servers through the Kubernetes API and the allocator service. */
export function allocationPart(context: ControllerContext, peers?: Peers): Part {
  const { clock, events, settings, liveness, probe } = context;
  const allocator = new Allocator(context);
  const measure = allocationMetrics(context);
  const refusals = refusalKeeper(context, allocator);
  const proxySettings = cacheOf(context, ConfigMap, {
    namespace: FRONT_PROXY_SETTINGS.namespace,
    fieldSelector: `metadata.name=${FRONT_PROXY_SETTINGS.name}`,
  });
  let term: AbortSignal | undefined;

  const allocateHere: Allocate = async ({ namespace, request, dryRun }) => {
    // Outside a term the caches are not kept up, and would offer servers that are gone.
    if (!term || term.aborted) throw notLeading();
    if (dryRun) return statusOf(allocator.preview(namespace, request));
    const started = clock.now();
    let outcome: Outcome | undefined;
    try {
      outcome = await allocator.allocate(namespace, request);
    } finally {
      measure(request.spec, outcome, clock.now() - started);
      refusals.note({ namespace, request }, outcome);
    }
    const missing = outcome.state === 'Allocated' ? missingKeys(outcome.server, request.spec) : [];
    if (outcome.state === 'Allocated' && missing.length > 0) {
      const message = `An allocation acted on what this server does not have: ${missing.join(', ')}`;
      events.warning(GameServer, outcome.server, 'UnknownKey', message);
    }
    return statusOf(outcome);
  };

  const allocate = peers?.dispatcher.allocate ?? allocateHere;
  const isFrontProxy = frontProxyGuard(() => {
    if (!proxySettings.hasSynced) throw notLeading();
    return proxySettings.get(keyOf(FRONT_PROXY_SETTINGS));
  }, clock);
  const handler = aggregatedApi({ allocate, clock, isFrontProxy });
  const { allocatorPort } = settings;
  const service = allocatorPort === undefined ? undefined : serviceTask(context, allocate, allocatorPort);

  const serveCallers = (signal: AbortSignal): Promise<void> =>
    runTogether([(running) => proxySettings.run(running), (running) => service?.(running)], signal);

  const allocateForTerm = async (signal: AbortSignal): Promise<void> => {
    term = signal;
    if (!peers) return serveCallers(signal);
    // The last leader may have been lost with its zone, whose minions still look Ready.
    if (probe) await liveness.sweep(probe, signal);
    return peers.dispatcher.allocateWith(allocateHere, signal);
  };

  return {
    routes: { '/apis': handler, '/openapi': handler },
    serve: peers && serveCallers,
    lead: (signal) => runTogether([refusals.lead, allocateForTerm], signal),
  };
}

function serviceTask(
  context: ControllerContext,
  allocate: Allocate,
  port: number,
): (signal: AbortSignal) => Promise<void> {
  const service = new AllocatorService(allocate);
  const keepCertified = certificateKeeper(context, (tls) => service.use(tls));
  return async (signal) => {
    context.log.info({ allocatorPort: await service.listen(port) }, 'Serving the allocator');
    try {
      await keepCertified(signal);
    } finally {
      await service.close();
    }
  };
}
