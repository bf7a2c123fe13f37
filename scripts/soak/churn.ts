import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../src/base/errors.js';
import type { Kind, KubeObject } from '../../src/base/kube-object.js';
import { done, notYet } from '../../src/base/wait.js';
import { HTTP_PORT } from '../../src/install/endpoints.js';
import { Node, Pod } from '../../src/resources/core/index.js';
import {
  ANNOTATIONS,
  Fleet,
  FleetAutoscaler,
  GameServer,
  GameServerAllocation,
  GameServerSet,
  isMatch,
  LABELS,
} from '../../src/resources/index.js';
import { NAMESPACE, type Rig } from './rig.js';
import type { Order } from './sandboxes.js';

const FLEET = 'steady';
const REPLICAS = 6;
const HEALTH = { initialDelaySeconds: 5, periodSeconds: 3, failureThreshold: 3 };
const ENDINGS: readonly Order[] = ['hang', 'ready', 'shutdown', 'ready', 'crash', 'ready', 'shutdown', 'ready'];
const KINDS: readonly Kind<KubeObject>[] = [FleetAutoscaler, Fleet, GameServerSet, GameServer, Pod];

const scrape = async (): Promise<string> => (await fetch(`http://127.0.0.1:${HTTP_PORT}/metrics`)).text();

/** Rounds of everything that makes the programs take hold of something. Each ends with the same six Ready servers. */
export class Churn {
  readonly totals = { rounds: 0, allocations: 0, servers: 0 };

  constructor(private readonly rig: Rig) {
    rig.standIns.servers.onChange((before) => void (before ?? this.totals.servers++));
  }

  async round(): Promise<void> {
    const { rig } = this;
    const round = ++this.totals.rounds;
    // Two rounds share each version, so games are both rolled out and played on again.
    const template = { version: `v${Math.ceil(round / 2)}`, health: HEALTH };
    await rig.applyFleet(FLEET, REPLICAS + 2, template);
    await Promise.all([this.playMatches(), this.visit(`visitor-${round}`)]);
    await rig.applyFleet(FLEET, REPLICAS, template);
    await rig.untilAtRest(REPLICAS, template.version);
    await scrape();
  }

  /** Deletes the fleet, and fails if anything of the whole soak stays. */
  async clear(): Promise<void> {
    const { rig } = this;
    await rig.api.delete(Fleet, { name: FLEET, namespace: NAMESPACE }, { propagationPolicy: 'Foreground' });
    await rig.until("every object, every record of a pod and every fleet's series to go", async () => {
      const lists = await Promise.all(KINDS.map((kind) => rig.api.list(kind, { namespace: NAMESPACE })));
      const records = await Promise.all(['pods', 'claims'].map((folder) => readdir(join(rig.handOff, folder))));
      const objects = lists.flatMap(({ items }) => items.map(({ metadata }) => metadata));
      const series = new Set((await scrape()).match(/fleet_name="(?!none")[^"]+"/g));
      const left = [
        ...objects.map(({ name, finalizers = [] }) => `${name} [${finalizers.join()}]`),
        ...records.flat(),
        ...series,
      ];
      return left.length === 0 ? done(undefined) : notYet(left.join(', '));
    });
  }

  private async playMatches(): Promise<void> {
    const { rig } = this;
    for (const [n, ending] of ENDINGS.entries()) {
      const name = await this.allocate(FLEET);
      await rig.until(`${name} to be seen as Allocated`, () => {
        const server = rig.standIns.servers.get(`${NAMESPACE}/${name}`);
        return !server || isMatch(server) ? done(undefined) : notYet(`${server.status.state}`);
      });
      if (n === ENDINGS.length / 2) rig.relay.cut();
      rig.sandboxes.order(name, ending);
    }
  }

  /** A node, a fleet and an autoscaler with names that are never used again come, take a match, and go. */
  private async visit(name: string): Promise<void> {
    const { rig } = this;
    const metadata = { name, namespace: NAMESPACE };
    await rig.standIns.addNode(name);
    await rig.applyFleet(name, 1, { node: name });
    const policy = { type: 'Buffer', buffer: { bufferSize: 6, maxReplicas: 10 } };
    await rig.api.create(FleetAutoscaler, { metadata, spec: { fleetName: name, policy } } as FleetAutoscaler);
    for (let matches = 0; matches < 3; matches++) await this.allocate(name);
    await scrape();
    await rig.api.delete(Node, { name });
    await rig.api.delete(FleetAutoscaler, metadata);
    await rig.api.delete(Fleet, metadata);
  }

  private allocate(fleet: string): Promise<string> {
    const annotations = { [ANNOTATIONS.requestId]: `ticket-${++this.totals.allocations}` };
    const spec = { selectors: [{ matchLabels: { [LABELS.fleet]: fleet } }] };
    return this.rig.until(`a server of ${fleet}`, () =>
      this.rig.api.create(GameServerAllocation, { metadata: { namespace: NAMESPACE, annotations }, spec }).then(
        ({ status }) => (status?.state === 'Allocated' ? done(status.gameServerName) : notYet(`${status?.state}`)),
        (error: unknown) => notYet(messageOf(error)),
      ),
    );
  }
}
