// Agones's names and labels, so that its dashboards work. Gauges are counted when they are scraped.
import { Counter, Gauge, Histogram } from 'prom-client';
import { SECOND } from '../base/clock.js';
import type { KubeObject } from '../base/kube-object.js';
import { parsePortRange } from '../base/port-range.js';
import { freePorts } from '../reports/ports.js';
import { pressureProblems } from '../reports/pressure.js';
import { gameProblems } from '../reports/problems.js';
import type { Node } from '../resources/core/index.js';
import { type Fleet, fleetNameOf, type GameServer, isMasterNode, STATES, type Sums } from '../resources/index.js';
import type { ControllerContext, Part } from './context.js';

type Labels = Record<string, string>;
type Sample = readonly [Labels, number];

const SERVER_LABELS = ['type', 'fleet_name', 'namespace'];
const FLEET_LABELS = ['name', 'namespace', 'type'];
const SECONDS = [0.1, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384];
const SERVERS_PER_NODE = [...Array(17).keys(), 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 256];

export const fleetLabelsOf = (object: KubeObject): Labels => ({
  fleet_name: fleetNameOf(object) ?? 'none',
  namespace: object.metadata.namespace ?? '',
});

const labelsOf = (server: GameServer): Labels => ({
  type: server.status.state ?? 'Creating',
  ...fleetLabelsOf(server),
});

export function metricsPart(context: ControllerContext): Part {
  serverGauges(context);
  serverHistory(context);
  fleetGauges(context);
  nodeGauges(context);
  problemGauge(context);
  processMetrics(context);
  return {};
}

export function gauge(
  { metrics }: ControllerContext,
  name: string,
  help: string,
  labelNames: string[],
  read: () => Sample[],
): void {
  new Gauge({
    name,
    help,
    labelNames,
    registers: [metrics],
    collect() {
      this.reset();
      for (const [labels, value] of read()) this.inc(labels, value);
    },
  });
}

function serverGauges(context: ControllerContext): void {
  const all = (): GameServer[] => [...context.servers.values()];
  gauge(context, 'agones_gameservers_count', 'Game servers, by state', SERVER_LABELS, () =>
    all().map((server) => [labelsOf(server), 1]),
  );
  const players = (name: string, help: string, amountOf: (count: number, capacity: number) => number): void =>
    gauge(context, `agones_gameserver_player_${name}_total`, help, ['fleet_name', 'name', 'namespace'], () =>
      all().flatMap((server): Sample[] => {
        const labels = fleetLabelsOf(server);
        const { players: tracked } = server.status;
        return tracked ? [[{ ...labels, name: server.metadata.name }, amountOf(tracked.count, tracked.capacity)]] : [];
      }),
    );
  players('connected', 'Players on a game server', (count) => count);
  players('capacity', 'Free places for players on a game server', (count, capacity) => capacity - count);
}

function serverHistory({ servers, onFleetGone, metrics, clock }: ControllerContext): void {
  const common = { labelNames: SERVER_LABELS, registers: [metrics] };
  const entered = new Counter({ ...common, name: 'agones_gameservers_total', help: 'Entries into each state' });
  const help = 'Seconds spent in each state';
  const stayed = new Histogram({ ...common, name: 'agones_gameserver_state_duration', help, buckets: SECONDS });
  const enteredAt = new Map<string | undefined, number>();

  servers.onChange((before, after) => {
    if (before?.status.state === after?.status.state) return;
    const now = clock.now();
    const since = enteredAt.get(before?.metadata.uid);
    if (before && since !== undefined) stayed.observe(labelsOf(before), (now - since) / SECOND);
    if (!after) return void enteredAt.delete(before?.metadata.uid);
    enteredAt.set(after.metadata.uid, now);
    entered.inc(labelsOf(after));
  });
  onFleetGone((name, namespace) => {
    for (const type of STATES) {
      for (const metric of [entered, stayed]) metric.remove({ type, fleet_name: name, namespace });
    }
  });
}

function fleetGauges(context: ControllerContext): void {
  const perFleet = (name: string, help: string, extra: string[], read: (fleet: Fleet) => Sample[]): void =>
    gauge(context, `agones_${name}`, help, [...FLEET_LABELS, ...extra], () =>
      [...context.fleets.values()].flatMap((fleet) => {
        const { name: fleetName, namespace = '' } = fleet.metadata;
        return read(fleet).map(([labels, value]): Sample => [{ name: fleetName, namespace, ...labels }, value]);
      }),
    );
  const byType = (values: Record<string, number | undefined>, labels: Labels = {}): Sample[] =>
    Object.entries(values).map(([type, value = 0]) => [{ ...labels, type }, value]);
  const sums = (label: string, all: Record<string, Sums> = {}): Sample[] =>
    Object.entries(all).flatMap(([key, { count, capacity, allocatedCount, allocatedCapacity }]) =>
      byType(
        {
          total_count: count,
          total_capacity: capacity,
          allocated_count: allocatedCount,
          allocated_capacity: allocatedCapacity,
        },
        { [label]: key },
      ),
    );

  perFleet('fleets_replicas_count', 'Servers of a fleet', [], ({ spec, status }) =>
    byType({
      desired: spec.replicas,
      total: status?.replicas,
      ready: status?.readyReplicas,
      allocated: status?.allocatedReplicas,
      reserved: status?.reservedReplicas,
    }),
  );
  perFleet('fleet_rollout_percent', "Servers of a fleet's current template, and how many it wants", [], (fleet) =>
    byType({ current_replicas: fleet.status?.updatedReplicas, desired_replicas: fleet.spec.replicas }),
  );
  perFleet('fleet_counters', "A fleet's counters, summed", ['counter'], ({ status }) =>
    sums('counter', status?.counters),
  );
  perFleet('fleet_lists', "A fleet's lists, summed", ['list'], ({ status }) => sums('list', status?.lists));
}

function nodeGauges(context: ControllerContext): void {
  const { nodes, pods, census, ports, settings, metrics } = context;
  const podsByNode = pods.index(({ spec }) => spec.nodeName);
  const reserved = settings.reservedPorts.map(parsePortRange);
  const minions = (): Node[] => [...nodes.values()].filter((node) => !isMasterNode(node));
  const loads = (): number[] => minions().map(({ metadata }) => census.countOn(metadata.name));
  gauge(context, 'agones_nodes_count', 'Minions, with and without game servers', ['empty'], () => [
    [{ empty: 'true' }, loads().filter((load) => load === 0).length],
    [{ empty: 'false' }, loads().filter((load) => load > 0).length],
  ]);
  new Histogram({
    name: 'agones_gameservers_node_count',
    help: 'Game servers per minion, sampled at each scrape',
    buckets: SERVERS_PER_NODE,
    registers: [metrics],
    // Never reset: dashboards take its rate, which needs counts that only grow.
    collect() {
      for (const load of loads()) this.observe(load);
    },
  });
  gauge(context, 'kube_up_node_free_ports', 'Host ports that a new game server could get', ['node', 'range'], () =>
    minions().flatMap((node) =>
      Array.from(ports.ranges, ([range, span]): Sample => {
        const { name } = node.metadata;
        return [{ node: name, range }, freePorts(node, podsByNode.values(name), span, reserved)];
      }),
    ),
  );
}

/** From the code behind `status`, so that an alert and the command agree. */
function problemGauge(context: ControllerContext): void {
  const { clock, refusals, fleets, autoscalers, servers, nodes } = context;
  gauge(context, 'kube_up_problems', 'Problems of games and nodes, as `status` has them', ['code', 'subject'], () => {
    const ofGames = gameProblems({
      now: clock.now(),
      refusals: refusals.read().entries,
      fleets: [...fleets.values()],
      autoscalers: [...autoscalers.values()],
      servers: [...servers.values()],
    });
    const all = [...ofGames, ...[...nodes.values()].flatMap(pressureProblems)];
    return all.map(({ code, subject }) => [{ code, subject }, 1]);
  });
}

// prom-client's default metrics have these too, but would wake an idle controller a hundred times a second.
function processMetrics(context: ControllerContext): void {
  const single = (name: string, help: string, read: () => number): void =>
    gauge(context, name, help, [], () => [[{}, read()]]);
  single('kube_up_controller_leading', 'Whether it leads, and has read the cluster', () =>
    Number(context.servers.hasSynced),
  );
  single('process_resident_memory_bytes', 'Memory in use', () => process.memoryUsage.rss());
  single('process_start_time_seconds', 'When it started, since 1970', () =>
    Math.round(performance.timeOrigin / SECOND),
  );
  new Counter({
    name: 'process_cpu_seconds_total',
    help: 'CPU time used',
    registers: [context.metrics],
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
}
