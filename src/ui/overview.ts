// Works out all that the page shows of the cluster as a whole.
import { sum } from '../base/collections.js';
import type { OwnerReference } from '../base/kube-object.js';
import { counted } from '../base/text.js';
import { keyOf } from '../kube/index.js';
import { type ClusterInfo, clusterInfoIn } from '../reports/cluster-info.js';
import { nodeProblems } from '../reports/from-nodes.js';
import { gameProblems, isControllerDown } from '../reports/problems.js';
import { type Refused, refusedIn } from '../reports/refusals.js';
import { scalerProblems, type ScalerStatus, scalerStatusIn } from '../reports/scaler.js';
import type { Problem } from '../reports/types.js';
import type { Node } from '../resources/core/index.js';
import {
  type EndedServer,
  Fleet,
  type GameServer,
  GameServerSet,
  isMatch,
  isReady,
  ownerOf,
} from '../resources/index.js';
import type { CostMeter } from './cost.js';
import type { Hints } from './hints.js';
import type { Cost, EndedRow, NodeRow, ServerRow, Staleness, Summary, Tables, Totals } from './protocol.js';
import { endedRow, fleetRow, nodeRow, serverRow } from './rows.js';
import { only, type Watches } from './watches.js';

export interface OverviewOptions {
  /** As it was at the start. The name stands in for a cluster that publishes nothing. */
  readonly info: ClusterInfo | undefined;
  readonly name: string;
  readonly hints: Hints;
  /** Only with AWS credentials. */
  readonly costMeter: CostMeter | undefined;
}

export type Rows = { readonly [Name in keyof Tables]: readonly Tables[Name][] };

function remembered<K extends object, V>(known: WeakMap<K, V>, key: K, workOut: (key: K) => V): V {
  const value = known.get(key) ?? workOut(key);
  known.set(key, value);
  return value;
}

/** An object's row is kept until the object changes, which makes both the work and the comparing cheap. */
export class Overview {
  private serverRows = new WeakMap<GameServer, ServerRow>();
  private nodeRows = new WeakMap<Node, NodeRow>();
  private readonly endedRows = new WeakMap<EndedServer, EndedRow>();

  constructor(
    readonly watches: Watches,
    readonly options: OverviewOptions,
  ) {
    const { sets, pods, nodes, info } = watches;
    // A server can arrive before its set, which tells its fleet.
    sets.onChange((before) => void (before || (this.serverRows = new WeakMap())));
    info.onChange(() => (this.nodeRows = new WeakMap()));
    pods.onChange((before, after) => {
      const node = nodes.get((after ?? before)?.spec.nodeName ?? '');
      if (node) this.nodeRows.delete(node);
    });
  }

  server(server: GameServer): ServerRow {
    return remembered(this.serverRows, server, () => serverRow({ server, fleet: this.fleetOf(server) }));
  }

  node(node: Node): NodeRow {
    const { pods, podsByNode, namespace } = this.watches;
    if (namespace || !pods.hasSynced) return nodeRow(node, undefined, undefined);
    return remembered(this.nodeRows, node, () => nodeRow(node, podsByNode.get(node.metadata.name), this.info));
  }

  rows(): Omit<Rows, 'history'> {
    const { servers, nodes, fleets, ended } = this.watches;
    const autoscalers = [...this.watches.autoscalers.values()];
    return {
      servers: Array.from(servers.values(), (server) => this.server(server)),
      nodes: Array.from(nodes.values(), (node) => this.node(node)),
      fleets: Array.from(fleets.values(), (fleet) => fleetRow(fleet, autoscalers)),
      ended: Array.from(ended.values(), (record) => remembered(this.endedRows, record, endedRow)),
    };
  }

  totals(): Totals {
    const { servers, nodes, refusals, controller, isOlderCluster } = this.watches;
    const count = (isCounted: (server: GameServer) => boolean): number =>
      sum(servers.values(), (server) => Number(isCounted(server)));
    // Only a controller that runs counts refusals, and lets old ones lapse.
    const isKnown = refusals.hasSynced && !isOlderCluster && !isControllerDown(only(controller));
    const refused = isKnown ? sum(this.refusals(), ({ recent }) => recent) : null;
    return { matches: count(isMatch), ready: count(isReady), refused, nodes: nodes.size };
  }

  summary(now: number, nodes: readonly NodeRow[], stale: Staleness | null): Summary {
    const { watches, info } = this;
    const { hints, name } = this.options;
    const scaler = only(watches.scaler);
    const said = scaler && scalerStatusIn(only(watches.scalerStatus));
    const action = (what: string, words: string): Summary['actions']['grow'] => ({
      what,
      command: hints.command(words),
    });
    return {
      cluster: info?.name ?? name,
      place: info?.target === 'local' ? 'local cloud' : (info?.region ?? ''),
      namespace: watches.namespace ?? null,
      isLoaded: watches.isLoaded,
      stale: stale && { ...stale, why: hints.rewrite(stale.why) },
      notes: watches.gaps.map((note) => hints.rewrite(note)),
      totals: this.totals(),
      cost: this.cost(nodes),
      // Only the remedy is ours throughout, and so only it gets commands made ready to run.
      problems: this.problems(now, said).map((problem) => ({ ...problem, remedy: hints.rewrite(problem.remedy) })),
      scaler: scaler ? { groups: said?.groups.map(describeGroup) ?? [], decisions: said?.decisions ?? [] } : null,
      actions: {
        apply: action('Deploy your own', 'apply -f FILE'),
        example: action('Or try the example game', 'up --example'),
        grow: action('Add one', 'grow'),
        autoscale: action('Let them follow the fleets', 'up --max-minions 10'),
      },
    };
  }

  private get info(): ClusterInfo | undefined {
    return clusterInfoIn(only(this.watches.info)) ?? this.options.info;
  }

  private fleetOf(server: GameServer): OwnerReference | undefined {
    const owner = ownerOf(server, GameServerSet.kind);
    const set = owner && this.watches.sets.get(keyOf({ namespace: server.metadata.namespace, name: owner.name }));
    return set && ownerOf(set, Fleet.kind);
  }

  private refusals(): Refused[] {
    return refusedIn(only(this.watches.refusals), this.watches.namespace);
  }

  private problems(now: number, said: ScalerStatus | undefined): Problem[] {
    const scaler = only(this.watches.scaler);
    const { controller, fleets, autoscalers, servers, nodes, ended } = this.watches;
    const objects = {
      now,
      controller: only(controller),
      refusals: this.refusals(),
      fleets: [...fleets.values()],
      autoscalers: [...autoscalers.values()],
      servers: [...servers.values()],
      ended: [...ended.values()],
    };
    const remedy = this.options.costMeter && 'Run `kube-up status`, which also asks AWS and gives the remedy.';
    return [
      ...gameProblems(objects, scaler !== undefined),
      ...scalerProblems(scaler, said),
      ...nodeProblems([...nodes.values()], said, objects.now, remedy),
    ];
  }

  private cost(nodes: readonly NodeRow[]): Cost {
    if (this.info?.target === 'local') return { usdPerHour: 0, note: 'The local cloud bills nothing.' };
    const note = 'Prices come from AWS, and a kubeconfig has no AWS credentials.';
    return this.options.costMeter?.of(nodes) ?? { usdPerHour: null, note };
  }
}

const describeGroup = ({ name, min, max, needed, reason }: ScalerStatus['groups'][number]): string =>
  `The group ${name} may have ${min} to ${counted(max, 'minion')}, and needs ${needed}: ${reason}.`;
