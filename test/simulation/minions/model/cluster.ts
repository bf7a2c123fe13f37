// The state that the model's rules read and write.
import type { Clock } from '../../../../src/base/clock.js';
import { AGENT_APP } from '../../../../src/resources/agent.js';
import { Deployment, isNodeReady, Node, Pod, Secret } from '../../../../src/resources/core/index.js';
import { CONTROLLER_NAME, GameServer, isMatch, SYSTEM_NAMESPACE } from '../../../../src/resources/index.js';
import { ApiModel } from '../../fleets/model/api-model.js';
import type { Machine } from './machine.js';

export const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';
export const AGENT_LABELS = { [AGENT_APP.label]: AGENT_APP.value };

/** With a fleet. The cluster's port range must agree. */
export const PORTS_PER_NODE = 2;
export const FIRST_PORT = 7000;

export interface Traits {
  /** From `running` until the kubelet starts. */
  readonly bootMs: number;
  /** From its pod's creation until an agent runs. */
  readonly agentMs: number;
  /** How long an instance is `stopping`: a moment, if absent. */
  readonly stopMs?: number;
  /** How many idle servers the controller keeps at first. */
  readonly idleServers: number;
  /** Whether they belong to a fleet and take a port each, which is the demand that a scaler follows. */
  readonly hasFleet: boolean;
  /** A `late` watch tells only of what came before it began. A client opens the next within three seconds. */
  readonly watches: 'late' | 'refused';
}

export const isAdmitted = (node: Node | undefined) =>
  node !== undefined && !node.spec?.taints?.some(({ key }) => key === UNINITIALIZED);

export class Cluster {
  readonly api: ApiModel;
  readonly machines: Machine[] = [];
  /** How the API server turns everyone away: with this status, or with no answer. */
  outage: number | 'silence' | undefined;
  idleServers: number;
  isScalerReady = false;
  /** By the id of each launch's join token. */
  readonly images = new Map<string, string>();
  readonly badImages = new Set<string>();

  constructor(
    readonly clock: Clock,
    readonly traits: Traits,
  ) {
    this.api = new ApiModel(clock);
    this.idleServers = traits.idleServers;
  }

  /** The fleet's size, as an autoscaler with a buffer would set it. */
  get replicas() {
    return this.idleServers + this.api.all(GameServer).filter(isMatch).length;
  }

  /** Not the trial games. */
  get servers() {
    return this.api.all(GameServer).filter(({ metadata }) => metadata.namespace !== SYSTEM_NAMESPACE);
  }

  get master() {
    return this.machines.find(({ isMaster, speaks }) => isMaster && speaks);
  }

  /** Those that have not been terminated, oldest first. */
  get minions() {
    return this.machines.filter(({ isMaster, power }) => !isMaster && power !== 'terminated');
  }

  get answers() {
    return this.master !== undefined && this.outage === undefined;
  }

  get hasController() {
    const isInstalled = this.api.find(Deployment, { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_NAME });
    return this.answers && isInstalled !== undefined && isAdmitted(this.nodeOf(this.master!));
  }

  /** The join tokens that work. */
  get tokens() {
    const all = this.api.all(Secret).flatMap(({ stringData }) => (stringData ? [stringData] : []));
    return all.filter(({ expiration }) => !expiration || Date.parse(expiration) > this.clock.now());
  }

  machine(id: unknown) {
    return this.machines.find((machine) => machine.id === id);
  }

  nodeOf({ id }: Machine) {
    return this.api.find(Node, { name: id });
  }

  agentOf({ id }: Machine) {
    return this.api.find(Pod, { namespace: SYSTEM_NAMESPACE, name: `agent-${id}` });
  }

  gamePodsOn({ id }: Machine) {
    return this.api.all(Pod).filter(({ metadata, spec }) => spec.nodeName === id && !metadata.labels);
  }

  /** Whether Kubernetes shows it as able to take a game. */
  isOpen(machine: Machine) {
    const [node, agent] = [this.nodeOf(machine), this.agentOf(machine)];
    const hasAgent = agent?.status?.phase === 'Running' && !agent.metadata.deletionTimestamp;
    return hasAgent && isAdmitted(node) && isNodeReady(node!) && !node!.spec?.unschedulable;
  }
}
