// The person who applies and deletes things. Each manifest goes through the real admission rules.
import type { Kind } from '../../../../src/base/kube-object.js';
import { Pod } from '../../../../src/resources/core/index.js';
import {
  Fleet,
  FleetAutoscaler,
  fleetAutoscalerResource,
  fleetResource,
  GameServer,
  gameServerResource,
  GameServerSet,
  type WrittenGameServerSpec,
} from '../../../../src/resources/index.js';
import type { Action, FleetPlan, GamePlan } from '../history.js';
import type { Referee } from '../promises/referee.js';
import { FIRST_PORT, NAMESPACE, nth, type World } from '../world.js';
import { HEALTH } from './game-process.js';

export const MOST_REPLICAS = 8;
const KINDS: Record<Action<'delete'>['what'], Kind> = {
  server: GameServer,
  pod: Pod,
  set: GameServerSet,
  fleet: Fleet,
};

const PORTS: Record<GamePlan['ports'], WrittenGameServerSpec['ports']> = {
  one: [{ name: 'game', containerPort: 7654 }],
  two: [
    { name: 'game', containerPort: 7654 },
    { name: 'voice', portPolicy: 'Passthrough' },
  ],
  'both protocols': [{ name: 'game', containerPort: 7654, protocol: 'TCPUDP' }],
  static: [{ name: 'game', containerPort: 7654, portPolicy: 'Static', hostPort: FIRST_PORT }],
};

const STRATEGIES: Record<FleetPlan['strategy'], object> = {
  rolling: {},
  recreate: { type: 'Recreate' },
  'no surge': { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
  'none unavailable': { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
};

const specOf = ({ image, ports }: GamePlan): WrittenGameServerSpec => ({
  ports: PORTS[ports],
  health: HEALTH,
  counters: { rounds: { count: 0, capacity: 1000 } },
  lists: { tickets: { capacity: 1000, values: [] } },
  template: { spec: { containers: [{ name: 'game', image }] } },
});

export class Operator {
  private made = 0;

  constructor(
    private readonly world: World,
    private readonly referee: Referee,
  ) {}

  createFleet({ replicas, ports, strategy, scheduling, buffer, marksOverflow }: FleetPlan) {
    const { api } = this.world;
    const metadata = { namespace: NAMESPACE, name: `fleet${++this.made}` };
    const spec = {
      replicas,
      scheduling,
      strategy: STRATEGIES[strategy],
      template: { spec: specOf({ image: 'v1', ports }) },
      ...(marksOverflow && { allocationOverflow: { labels: { overflow: 'true' } } }),
    };
    api.create(Fleet, fleetResource.parse({ metadata, spec }));
    if (buffer === 0) return;
    const policy = { type: 'Buffer', buffer: { bufferSize: buffer, minReplicas: buffer, maxReplicas: MOST_REPLICAS } };
    api.create(
      FleetAutoscaler,
      fleetAutoscalerResource.parse({ metadata, spec: { fleetName: metadata.name, policy } }),
    );
  }

  createServer(ports: GamePlan['ports']) {
    const metadata = { namespace: NAMESPACE, name: `lone${++this.made}` };
    this.world.api.create(GameServer, gameServerResource.parse({ metadata, spec: specOf({ image: 'v1', ports }) }));
  }

  scale(which: number, replicas: number) {
    const fleet = nth(this.world.api.all(Fleet), which);
    if (fleet) this.world.api.patch(Fleet, fleet.metadata, { merge: { spec: { replicas } } }, 'scale');
  }

  rollOut(which: number, game: GamePlan) {
    const fleet = nth(this.world.api.all(Fleet), which);
    if (fleet) this.world.api.patch(Fleet, fleet.metadata, { merge: { spec: { template: { spec: specOf(game) } } } });
  }

  /** A fleet whose game cannot start never comes to rest, and is not meant to. */
  rollBackBrokenGames() {
    this.world.api.all(Fleet).forEach(({ spec }, which) => {
      const { image = '' } = spec.template.spec.template.spec.containers[0]!;
      if (!image.startsWith('v')) this.rollOut(which, { image: 'v1', ports: 'one' });
    });
  }

  delete(what: keyof typeof KINDS, which: number) {
    const object = nth(this.world.api.all(KINDS[what]), which);
    if (!object) return;
    const uid = what === 'pod' ? object.metadata.ownerReferences![0]!.uid : object.metadata.uid!;
    this.referee.factsOf(uid).excuse = `a person deleted its ${what}`;
    this.world.api.delete(KINDS[what], object.metadata);
  }
}
