import { groupBy } from '../../src/base/collections.js';
import { isConflict, type KubeApi } from '../../src/kube/index.js';
import { conditionOf, Event, Node, type PodSpec } from '../../src/resources/core/index.js';
import {
  Fleet,
  fleetNameOf,
  GameServer,
  GameServerAllocation,
  GameServerSet,
  type GameServerState,
  isReady,
  type WrittenGameServerSpec,
} from '../../src/resources/index.js';
import type { NodeOptions, StandIns } from './stand-ins.js';

/** A game with one Dynamic port. `pod` is merged into its pod's spec, and the rest into the server's. */
export type GameOptions = Partial<WrittenGameServerSpec> & { image?: string; pod?: Partial<PodSpec> };

export const imageOf = ({ spec }: GameServer) => spec.template.spec.containers[0]!.image;
export const namesOf = (servers: GameServer[]) => servers.map(({ metadata }) => metadata.name).sort();

/** One test's namespace and nodes. Its games run on those nodes only. */
export class Arena {
  readonly nodes: string[] = [];

  constructor(
    readonly namespace: string,
    private readonly api: KubeApi,
    private readonly standIns: StandIns,
  ) {}

  ref(name: string) {
    return { namespace: this.namespace, name };
  }

  async addNode(options: NodeOptions = {}) {
    const name = `${this.namespace}-${this.nodes.length}`;
    this.nodes.push(name);
    await this.standIns.addNode(name, { ...options, labels: { arena: this.namespace, ...options.labels } });
    return name;
  }

  cordon(name: string, unschedulable = true) {
    return this.api.patch(Node, { name }, { merge: { spec: { unschedulable } } });
  }

  game({ image = 'game', pod, ...spec }: GameOptions = {}): WrittenGameServerSpec {
    const nodeSelector = { arena: this.namespace, ...pod?.nodeSelector };
    const template = { spec: { containers: [{ name: 'game', image }], ...pod, nodeSelector } };
    return { ports: [{ name: 'default', containerPort: 7654 }], template, ...spec };
  }

  /** Creates the fleet, or changes it. */
  applyFleet(replicas: number | undefined, game?: GameOptions, spec: object = {}, name = 'fleet') {
    const manifest = { metadata: this.ref(name), spec: { replicas, template: { spec: this.game(game) }, ...spec } };
    return this.api.apply(Fleet, manifest as Fleet);
  }

  scale(replicas: number, name = 'fleet') {
    return this.api.patch(Fleet, this.ref(name), { merge: { spec: { replicas } } }, { subresource: 'scale' });
  }

  createServer(name: string, game?: GameOptions, metadata: object = {}) {
    return this.api.create(GameServer, {
      metadata: { ...this.ref(name), ...metadata },
      spec: this.game(game),
    } as GameServer);
  }

  fleet(name = 'fleet') {
    return this.api.get(Fleet, this.ref(name));
  }

  /** The fleet's condition, once it speaks of the fleet as it is now. */
  async condition(type: 'Ready' | 'Progressing', name = 'fleet') {
    const fleet = await this.fleet(name);
    return fleet.status?.observedGeneration === fleet.metadata.generation ? conditionOf(fleet, type) : undefined;
  }

  async sets() {
    return (await this.api.list(GameServerSet, { namespace: this.namespace })).items;
  }

  async events() {
    return (await this.api.list(Event, { namespace: this.namespace })).items;
  }

  /** These read a watch, so poll them. */
  server(name: string) {
    return this.standIns.servers.get(`${this.namespace}/${name}`);
  }

  pod(name: string) {
    return this.standIns.pods.get(`${this.namespace}/${name}`);
  }

  servers(state?: GameServerState, fleet?: string) {
    return [...this.standIns.servers.values()].filter(
      (server) =>
        server.metadata.namespace === this.namespace &&
        (!state || server.status.state === state) &&
        (!fleet || fleetNameOf(server) === fleet),
    );
  }

  /** Such as `{ Ready: 3, Allocated: 1 }`. */
  tally(keyOf: (server: GameServer) => string | undefined = ({ status }) => status.state) {
    return Object.fromEntries([...groupBy(this.servers(), keyOf)].map(([key, all]) => [`${key}`, all.length]));
  }

  /** Such as `{ 'v1 Allocated': 7, 'v2 Ready': 3 }`. */
  versions() {
    return this.tally((server) => `${imageOf(server)} ${server.status.state}`);
  }

  /**
   * As a game or an allocation would. Returns false if the server has left the state in which it was seen. Any other
   * write, such as the controller adding a pod's address that it heard of late, changes nothing about that.
   */
  async setState({ metadata, status }: GameServer, state: GameServerState): Promise<boolean> {
    const merge = { metadata: { resourceVersion: metadata.resourceVersion }, status: { state } };
    try {
      await this.standIns.servers.track(() => this.api.patch(GameServer, metadata, { merge }));
      return true;
    } catch (error) {
      if (!isConflict(error)) throw error;
      const fresh = await this.standIns.servers.refresh(metadata);
      return fresh !== undefined && fresh.status.state === status.state && this.setState(fresh, state);
    }
  }

  /** Asks the controller for a server, as a matchmaker would. */
  async request(spec: GameServerAllocation['spec'] = {}) {
    return (await this.api.create(GameServerAllocation, { metadata: this.ref(''), spec })).status!;
  }

  /** Starts matches on Ready servers, and returns those. */
  async allocate(
    count: number,
    where: (server: GameServer) => boolean = () => true,
    state: GameServerState = 'Allocated',
  ) {
    const chosen = this.servers().filter(isReady).filter(where).slice(0, count);
    const won = await Promise.all(chosen.map((server) => this.setState(server, state)));
    if (won.filter(Boolean).length < count) throw new Error(`Fewer than ${count} servers could be allocated`);
    return chosen;
  }

  /** Follows a number through every change of the arena's servers from now on. */
  follow(measure: () => number) {
    const seen = { least: measure(), most: measure() };
    this.standIns.servers.onChange((before, after) => {
      if ((after ?? before)?.metadata.namespace !== this.namespace) return;
      const value = measure();
      Object.assign(seen, { least: Math.min(seen.least, value), most: Math.max(seen.most, value) });
    });
    return seen;
  }
}
