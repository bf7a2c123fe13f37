// All the players of one history, and what each step of it does to them.
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { Node, Pod } from '../../../src/resources/core/index.js';
import { Fleet, FleetAutoscaler, GameServer, GameServerSet } from '../../../src/resources/index.js';
import type { Kind } from '../../../src/base/kube-object.js';
import type { Observer } from '../simulate.js';
import { keepChronicle, tell } from './chronicle.js';
import type { Action, History } from './history.js';
import { Controllers } from './players/controller.js';
import { runGarbageCollectors, runScheduler } from './players/kubernetes.js';
import { Machine } from './players/machine.js';
import { Matchmaker } from './players/matchmaker.js';
import { Operator } from './players/operator.js';
import { Allocations } from './promises/allocations.js';
import { watchMatches } from './promises/matches.js';
import { watchPorts } from './promises/ports.js';
import { Referee } from './promises/referee.js';
import { problemsAtRest } from './promises/rest.js';
import { watchSizes } from './promises/sizes.js';
import { FIRST_PORT, nth, World } from './world.js';

// Longer than a set's longest pause after failed starts.
const QUIET_MS = 65 * SECOND;
// A set may wait ten minutes before it tries another port number.
const LONGEST_UNREST_MS = 25 * MINUTE;
const WRITTEN: Kind[] = [Fleet, FleetAutoscaler, GameServerSet, GameServer, Pod, Node];

export class Cluster {
  readonly world: World;
  readonly operator: Operator;
  private readonly referee: Referee;
  private readonly controllers: Controllers;
  private readonly matchmaker: Matchmaker;
  private readonly everyMachine: Machine[] = [];
  private readonly portsPerNode: number;
  private writtenAt = 0;

  constructor({ chance, portsPerNode, nodes, fleets, podCollectionMs }: History, observer: Observer) {
    const world = (this.world = new World(chance, observer));
    const referee = (this.referee = new Referee(world));
    this.portsPerNode = portsPerNode;
    keepChronicle(world);
    for (const watch of [watchMatches, watchPorts, watchSizes]) watch(referee);
    for (const kind of WRITTEN) world.api.onChange(kind, () => (this.writtenAt = world.time.now()));
    runScheduler(world);
    runGarbageCollectors(world, podCollectionMs);
    const portRanges = { default: `${FIRST_PORT}-${FIRST_PORT + portsPerNode - 1}` };
    this.controllers = new Controllers(world, { portRanges, reservedPorts: [] });
    this.matchmaker = new Matchmaker(world, this.controllers, new Allocations(referee), () => this.games);
    this.operator = new Operator(world, referee);
    for (const { pods } of nodes) this.addNode(pods);
    for (const fleet of fleets) this.operator.createFleet(fleet);
  }

  get machines() {
    return this.everyMachine.filter(({ isTerminated }) => !isTerminated);
  }

  private get games() {
    return this.machines.flatMap(({ games }) => [...games.values()]).filter(({ isRunning }) => isRunning);
  }

  addNode(pods = 110) {
    this.everyMachine.push(new Machine(this.world, this.referee, `node${this.everyMachine.length + 1}`, pods));
  }

  take(action: Action) {
    const { world, operator } = this;
    tell(world, () => `STEP ${JSON.stringify(action)}`);
    if (this.controllers.leaders.length > 1) world.observer.count('fault: a step with two leaders');
    switch (action.do) {
      case 'scale':
        return operator.scale(action.which, action.replicas);
      case 'roll out':
        return operator.rollOut(action.which, action.game);
      case 'create fleet':
        return operator.createFleet(action.fleet);
      case 'create server':
        return operator.createServer(action.ports);
      case 'delete':
        return operator.delete(action.what, action.which);
      case 'allocate':
        return this.matchmaker.allocate(action);
      case 'game':
        return nth(this.games, action.which)?.call(action.call);
      case 'add node':
        return this.addNode(action.node.pods);
      case 'node':
        return this.disturbNode(action);
      case 'controller':
        return this.disturbController(action);
      case 'break watches':
        world.observer.count(action.expire ? 'fault: expired watches' : 'fault: broken watches');
        if (action.expire) world.api.compact();
        return world.breakWatches();
      default:
        return world.suffer(action, action.forMs);
    }
  }

  /** Waits until nothing has been written for a while and all is as it should be. */
  async comeToRest() {
    const { time, observer } = this.world;
    const start = (this.writtenAt = time.now());
    tell(this.world, () => 'STEP come to rest');
    for (;;) {
      await time.advance(Math.max(20 * SECOND, this.writtenAt + QUIET_MS - time.now()));
      const isQuiet = time.now() - this.writtenAt >= QUIET_MS;
      const [problem] = isQuiet
        ? problemsAtRest(this.referee, this.controllers.leaders, this.portsPerNode)
        : ['writes go on'];
      if (!problem) break;
      if (time.now() - start > LONGEST_UNREST_MS) throw new Error(`The cluster does not come to rest: ${problem}`);
    }
    if (this.writtenAt - start > 3 * MINUTE) observer.count('rest took over 3 minutes');
  }

  private disturbNode({ which, event }: Action<'node'>) {
    const isCordoned = ({ name }: Machine) => this.world.api.get(Node, { name }).spec?.unschedulable;
    const isEligible = (one: Machine) => (event === 'reconnect' ? one.isCut : event !== 'uncordon' || isCordoned(one));
    const machine = nth(this.machines.filter(isEligible), which);
    if (!machine) return;
    this.world.observer.count(`node: ${event}`);
    switch (event) {
      case 'cordon':
      case 'uncordon':
        return machine.cordon(event === 'cordon');
      case 'cut off':
        return machine.cutOff();
      case 'reconnect':
        return machine.reconnect();
      case 'terminate':
        return machine.terminate();
      case 'new address':
        return machine.changeAddress();
      case 'new agent':
        return machine.games.forEach((game) => game.retire());
      case 'agent crash':
        return machine.crashAgent();
    }
  }

  private disturbController({ which, event, forMs }: Action<'controller'>) {
    const { controllers } = this;
    const controller = nth(controllers.leaders, which) ?? nth(controllers.all, which)!;
    this.world.observer.count(`controller: ${event}`);
    if (event === 'second leader') return controllers.addSecondLeader(forMs);
    if (event === 'crash' || event === 'replace') return controllers[event](controller);
    if (forMs > 30 * SECOND) controllers.addStandby();
    return event === 'freeze' ? controller.clock.freeze(forMs) : controller.cutOff(forMs);
  }
}
