import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import type { Clock } from '../base/clock.js';
import { messageOf } from '../base/errors.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import type { ControllerSettings } from '../install/controller-settings.js';
import { type CacheOptions, isConflict, type KubeApi, type Reconcile, WatchCache, WorkQueue } from '../kube/index.js';
import { Node, Pod } from '../resources/core/index.js';
import { Fleet, FleetAutoscaler, GameServer, GameServerSet } from '../resources/index.js';
import { RefusalLog } from './allocation/refusal-log.js';
import { Census } from './census.js';
import { PodHolds } from './ended/pod-holds.js';
import type { ReadLog } from './ended/read-log.js';
import { type ClientMetrics, clientMetrics } from './client-metrics.js';
import { Events } from '../runtime/events.js';
import { goneFleets, type OnFleetGone } from './gone-fleets.js';
import { Liveness } from './liveness/liveness.js';
import type { Probe } from './liveness/probe.js';
import { Occupancy } from './occupancy.js';
import { Pacer } from './pace.js';
import { PortAllocator } from './ports/allocator.js';
import { type PortFaultOf, portFaults } from './ports/allowed.js';
import { StartFailures } from './sets/start-failures.js';
import { templateSharer, trimNode, trimPod } from './trim.js';

/** All that the controller gets from outside. A simulation supplies its own. */
export interface ControllerDependencies {
  readonly api: KubeApi;
  readonly clock: Clock;
  /** From 0 up to 1, for names. */
  readonly random: () => number;
  readonly log: Logger;
  readonly settings: ControllerSettings;
  /** Absent outside the cluster, where the nodes' private addresses lead nowhere, or to strangers. */
  readonly probe?: Probe;
  /** Absent there too, since the API server would dial those addresses. */
  readonly readLog?: ReadLog;
  /** For caches and work queues. `createContext` adds it. */
  readonly meters?: ClientMetrics;
}

interface Caches {
  readonly fleets: WatchCache<Fleet>;
  readonly autoscalers: WatchCache<FleetAutoscaler>;
  readonly sets: WatchCache<GameServerSet>;
  /** Whole, since an allocation replaces one. */
  readonly servers: WatchCache<GameServer>;
  /** Every pod and node, cut down as in trim.ts: patch them, never replace them. */
  readonly pods: WatchCache<Pod>;
  readonly nodes: WatchCache<Node>;
}

/** What the parts share. The caches are filled only while this process leads. */
export interface ControllerContext extends ControllerDependencies, Caches {
  readonly metrics: Registry;
  readonly events: Events;
  readonly census: Census;
  readonly liveness: Liveness;
  readonly occupancy: Occupancy;
  readonly onFleetGone: OnFleetGone;
  readonly pacer: Pacer;
  readonly podHolds: PodHolds;
  readonly ports: PortAllocator;
  readonly portFaultOf: PortFaultOf;
  readonly refusals: RefusalLog;
  readonly startFailures: StartFailures;
}

export type Incoming = IncomingMessage | Http2ServerRequest;
export type Outgoing = ServerResponse | Http2ServerResponse;
export type Handler = (request: Incoming, response: Outgoing) => void | Promise<void>;

/** One duty of the controller. It is made once, and may lead several times. */
export interface Part {
  /** Runs for one term as leader, once the caches are full, and returns after the signal aborts. */
  lead?(signal: AbortSignal): Promise<unknown>;
  /** Runs from the process's start to its end, whether we lead or not. */
  serve?(signal: AbortSignal): Promise<unknown>;
  /** Handlers on the TLS port, by the start of their path. They are served whether we lead or not. */
  readonly routes?: Readonly<Record<string, Handler>>;
}

export function createContext(given: ControllerDependencies): ControllerContext {
  const { api, clock, settings } = given;
  const metrics = new Registry();
  const dependencies = { ...given, meters: clientMetrics(metrics) };
  api.onExchange?.(dependencies.meters.noteExchange);
  const caches: Caches = {
    fleets: cacheOf(dependencies, Fleet),
    autoscalers: cacheOf(dependencies, FleetAutoscaler),
    sets: cacheOf(dependencies, GameServerSet),
    servers: cacheOf(dependencies, GameServer, { trim: templateSharer() }),
    pods: cacheOf(dependencies, Pod, { trim: trimPod }),
    nodes: cacheOf(dependencies, Node, { trim: trimNode }),
  };
  const portFaultOf = portFaults(settings);
  return {
    ...dependencies,
    ...caches,
    metrics,
    events: new Events(dependencies),
    census: new Census(caches, portFaultOf),
    liveness: new Liveness({ ...dependencies, nodes: caches.nodes }),
    occupancy: new Occupancy(caches.servers),
    onFleetGone: goneFleets(caches),
    pacer: new Pacer(clock),
    podHolds: new PodHolds(clock),
    ports: new PortAllocator(caches, settings, clock),
    portFaultOf,
    refusals: new RefusalLog(clock),
    startFailures: new StartFailures(caches, clock),
  };
}

/** A cache that logs its failures. A part that makes one of its own runs it in `lead`. */
export function cacheOf<T extends KubeObject>(
  { api, clock, log, meters }: ControllerDependencies,
  kind: Kind<T>,
  options: Partial<CacheOptions<T>> = {},
): WatchCache<T> {
  const onError = (error: unknown): void => log.warn({ watch: kind.plural }, messageOf(error));
  return new WatchCache(api, kind, { ...options, clock, onError, meter: meters?.ofCache(kind.plural) });
}

/** A work queue that logs its failures. Losing a race for an object is routine. */
export function queueOf(
  { clock, log, meters }: ControllerDependencies,
  name: string,
  concurrency: number,
  reconcile: Reconcile,
  staggerMs?: () => number,
): WorkQueue {
  const onError = (key: string, error: unknown): void =>
    log[isConflict(error) ? 'debug' : 'warn']({ queue: name, key }, messageOf(error));
  return new WorkQueue({ clock, concurrency, reconcile, staggerMs, onError, meter: meters?.ofQueue(name) });
}
