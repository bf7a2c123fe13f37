import { sum } from '../../base/collections.js';
import { keyOf, KubeApiError } from '../../kube/index.js';
import { ConfigMap } from '../../resources/core/index.js';
import { GameServer, isMultiCluster, requestIdOf, secondServersIn } from '../../resources/index.js';
import { cacheOf, type ControllerContext, type Part } from '../context.js';
import type { Peers } from '../standby/index.js';
import { notTheLeader } from '../standby/protocol.js';
import { runTogether } from '../term.js';
import { missingKeys } from './actions.js';
import { aggregatedApi } from './aggregated-api.js';
import { Allocator, type Outcome } from './allocator.js';
import { Clusters, type Local } from './clusters/index.js';
import { FRONT_PROXY_SETTINGS, frontProxyGuard } from './front-proxy.js';
import { allocationMetrics } from './metrics.js';
import { refusalKeeper } from './refusals.js';
import { type Allocate, type Answer, type Order, statusOf } from './reply.js';
import { AllocatorService, type ServiceOptions } from './service.js';
import { certificateKeeper } from './service-certificate.js';

const notLeading = (): Error =>
  new KubeApiError({ code: 503, message: 'The controller is starting, or does not lead.' });

/** Hands out servers through the Kubernetes API and the allocator service. */
export function allocationPart(context: ControllerContext, peers?: Peers): Part {
  const { clock, events, settings, liveness, pacer, probe } = context;
  const allocator = new Allocator(context);
  const clusters = new Clusters(context, allocator);
  const measure = allocationMetrics(context);
  const refusals = refusalKeeper(context, allocator);
  const proxySettings = cacheOf(context, ConfigMap, {
    namespace: FRONT_PROXY_SETTINGS.namespace,
    fieldSelector: `metadata.name=${FRONT_PROXY_SETTINGS.name}`,
  });
  let term: AbortSignal | undefined;

  const isLeading = (): boolean => term?.aborted === false;

  const allocateLocally = async ({ namespace, request }: Order): Promise<Outcome> => {
    const outcome = await allocator.allocate(namespace, request);
    // After a refusal, new servers are what players wait for.
    if (outcome.state === 'Allocated') pacer.noteAllocation();
    const missing = outcome.state === 'Allocated' ? missingKeys(outcome.server, request.spec) : [];
    if (outcome.state === 'Allocated' && missing.length > 0) {
      const message = `An allocation acted on what this server does not have: ${missing.join(', ')}`;
      events.warning(GameServer, outcome.server, 'UnknownKey', message);
    }
    return outcome;
  };

  const allocateHere: Allocate = async (order, signal) => {
    // Outside a term the caches are not kept up, and would offer servers that are gone.
    if (!isLeading()) throw notLeading();
    const { namespace, request, dryRun, find } = order;
    const requestId = requestIdOf(request);
    if (dryRun) return statusOf(allocator.preview(namespace, request));
    if (find) return clusters.find(namespace, requestId ?? '', find.ticket);
    const tries: { order: Order; outcome?: Outcome }[] = [];
    const local: Local = async (placed) => {
      const tried: (typeof tries)[number] = { order: placed };
      tries.push(tried);
      return (tried.outcome = await allocateLocally(placed));
    };
    // A request with an id goes on without its caller, since a repeat may have joined it.
    const isWanted = (): boolean => isLeading() && (requestId !== undefined || !signal?.aborted);
    const started = clock.now();
    let answer: Answer | undefined;
    try {
      if (!isMultiCluster(request.spec)) return (answer = statusOf(await local(order)));
      answer = await clusters.allocate(order, local, isWanted);
      // The next leader can finish what the end of this term cut short, unless only this one knows of a lost reply.
      const isLost = Object.values(secondServersIn(answer)).includes('ReplyLost');
      if (answer.failure && !isLeading() && !isLost) throw peers ? notTheLeader() : notLeading();
      return answer;
    } finally {
      const retries = sum(tries, ({ outcome }) => outcome?.retries ?? 0);
      measure(request.spec, { answer, retries, ms: clock.now() - started });
      // A request that spilled over to another cluster was not refused.
      const counted = tries.filter(({ outcome }) => answer?.state !== 'Allocated' || outcome?.state === 'Allocated');
      for (const tried of counted) refusals.note(tried.order, tried.outcome);
    }
  };

  const allocate = peers?.dispatcher.allocate ?? allocateHere;
  const isFrontProxy = frontProxyGuard(() => {
    if (!proxySettings.hasSynced) throw notLeading();
    return proxySettings.get(keyOf(FRONT_PROXY_SETTINGS));
  }, clock);
  const handler = aggregatedApi({ allocate, clock, isFrontProxy });
  const { allocatorPort } = settings;
  const isServing = (): boolean => peers?.canAllocate ?? isLeading();
  const service =
    allocatorPort === undefined ? undefined : serviceTask(context, { allocate, isServing }, allocatorPort);

  const serveCallers = (signal: AbortSignal): Promise<void> =>
    runTogether([(running) => proxySettings.run(running), (running) => service?.(running)], signal);

  const allocateForTerm = async (signal: AbortSignal): Promise<void> => {
    term = signal;
    if (!peers) return serveCallers(signal);
    // The last leader may have been lost with its zone, whose minions still look Ready.
    if (probe) await liveness.sweep(probe, signal);
    return peers.dispatcher.allocateWith(allocateHere, signal);
  };

  /** The connections to other clusters stay until the term's last allocations have ended. */
  const allocateAcrossClusters = (signal: AbortSignal): Promise<void> => {
    const ended = new AbortController();
    const allocating = (): Promise<void> => allocateForTerm(signal).finally(() => ended.abort());
    return runTogether([(running) => clusters.run(running), allocating], ended.signal);
  };

  return {
    routes: { '/apis': handler, '/openapi': handler },
    serve: peers && serveCallers,
    lead: (signal) => runTogether([refusals.lead, allocateAcrossClusters], signal),
  };
}

function serviceTask(
  context: ControllerContext,
  work: Pick<ServiceOptions, 'allocate' | 'isServing'>,
  port: number,
): (signal: AbortSignal) => Promise<void> {
  const service = new AllocatorService({ ...work, clock: context.clock });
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
