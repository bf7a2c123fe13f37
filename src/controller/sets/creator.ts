import { Histogram } from 'prom-client';
import { SECOND } from '../../base/clock.js';
import { allEnded } from '../../base/wait.js';
import { isAlreadyExists, keyOf } from '../../kube/index.js';
import {
  check,
  devAddressOf,
  fleetNameOf,
  formatProblem,
  GameServer,
  GameServerSet,
  gameServerSpec,
  LABELS,
  newGameServer,
} from '../../resources/index.js';
import { childName, ownedBy, ownerLabelsOf } from '../children.js';
import type { ControllerContext } from '../context.js';
import { fleetLabelsOf } from '../metrics.js';
import type { Cause } from '../servers/pod-state.js';
import { isRefusal, SERVER_WRITE } from '../writes.js';

/** What every server of the set starts as, but for its name and its ports' numbers. */
function prototypeOf(set: GameServerSet): GameServer | Cause {
  const { template, scheduling } = set.spec;
  const spec = check(gameServerSpec, { ...template.spec, scheduling });
  if (!spec.ok) return { reason: 'InvalidTemplate', message: spec.problems.map(formatProblem).join('; ') };
  const fleet = fleetNameOf(set);
  const metadata = {
    name: set.metadata.name,
    namespace: set.metadata.namespace,
    labels: { ...template.metadata?.labels, ...(fleet && { [LABELS.fleet]: fleet }), ...ownerLabelsOf(set) },
    annotations: template.metadata?.annotations,
    ownerReferences: ownedBy(GameServerSet, set),
  };
  return newGameServer({ metadata, spec: spec.value });
}

/** Makes a set's servers, each in one write that already holds its ports. */
export class ServerCreator {
  /** By set, the names whose create got no answer. They are used again first, so a lost reply makes nothing twice. */
  private readonly unanswered = new Map<string | undefined, string[]>();
  /** A scale-up takes many passes over the same set. */
  private readonly prototypes = new WeakMap<GameServerSet, GameServer | Cause>();
  private readonly duration: Histogram;

  constructor(private readonly context: ControllerContext) {
    this.duration = new Histogram({
      name: 'agones_gameserver_creation_duration',
      help: 'Seconds that a set takes to store a new game server',
      labelNames: ['fleet_name', 'namespace'],
      registers: [context.metrics],
    });
    context.onFleetGone((name, namespace) => this.duration.remove({ fleet_name: name, namespace }));
    context.sets.onChange((set, after) => set && !after && this.unanswered.delete(set.metadata.uid));
  }

  async create(set: GameServerSet, amount: number): Promise<void> {
    const { servers, startFailures, random } = this.context;
    const prototype = this.prototypes.get(set) ?? prototypeOf(set);
    this.prototypes.set(set, prototype);
    if ('reason' in prototype) {
      startFailures.failed(set, prototype);
      throw new Error(prototype.message);
    }
    const { uid, namespace, name: setName } = set.metadata;
    const doubtful = (this.unanswered.get(uid) ?? []).filter((name) => !servers.get(keyOf({ namespace, name })));
    const names = Array.from({ length: amount }, () => doubtful.pop() ?? childName(setName, random()));
    try {
      await allEnded(
        names.map((name) =>
          this.createOne(prototype, name).catch((error: unknown) => {
            if (isRefusal(error)) startFailures.failed(set, { reason: 'ServerRefused', message: error.message });
            else doubtful.push(name);
            throw error;
          }),
        ),
      );
    } finally {
      if (doubtful.length > 0) this.unanswered.set(uid, doubtful);
      else this.unanswered.delete(uid);
    }
  }

  private async createOne(prototype: GameServer, name: string): Promise<void> {
    const { api, servers, ports, clock } = this.context;
    const started = clock.now();
    const server = { ...prototype, metadata: { ...prototype.metadata, name } };
    const claim = devAddressOf(server) ? undefined : ports.claim(server);
    if (claim && 'reason' in claim) {
      server.status = { ...server.status, ...claim, state: 'PortAllocation' };
    } else if (claim) {
      server.spec = { ...server.spec, ports: claim.ports };
      server.status = { ...server.status, state: 'Starting' };
    }
    const write = (): Promise<GameServer> => servers.track(() => api.create(GameServer, server, SERVER_WRITE));
    try {
      await (claim && 'store' in claim ? claim.store(write) : write());
      this.duration.observe(fleetLabelsOf(server), (clock.now() - started) / SECOND);
    } catch (error) {
      if (!isAlreadyExists(error) || !(await servers.refresh(server.metadata))) throw error;
    }
  }
}
