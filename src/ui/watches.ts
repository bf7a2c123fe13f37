// Every kind that the page shows.
import type { Clock } from '../base/clock.js';
import { messageOf } from '../base/errors.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { CONTROLLER } from '../install/readiness.js';
import { type CacheOptions, Feed, type Index, isNotFound, type Masters, type Ref } from '../kube/index.js';
import { CLUSTER_INFO } from '../reports/cluster-info.js';
import { shortName } from '../reports/names.js';
import { REFUSALS } from '../reports/refusals.js';
import { onlyRoomTaken } from '../reports/room.js';
import { SCALER } from '../reports/scaler.js';
import { ConfigMap, Deployment, Node, Pod } from '../resources/core/index.js';
import { EndedServer, Fleet, FleetAutoscaler, GameServer, GameServerSet } from '../resources/index.js';

/** Of its pod's template, the page shows only the images. */
function withoutTemplate(server: GameServer): GameServer {
  const containers = server.spec.template.spec.containers.map(({ name, image }) => ({ name, image }));
  return { ...server, spec: { ...server.spec, template: { spec: { containers } } } };
}

export class Watches {
  readonly nodes: Feed<Node>;
  readonly fleets: Feed<Fleet>;
  readonly servers: Feed<GameServer>;
  readonly sets: Feed<GameServerSet>;
  readonly autoscalers: Feed<FleetAutoscaler>;
  readonly pods: Feed<Pod>;
  readonly ended: Feed<EndedServer>;
  readonly controller: Feed<Deployment>;
  readonly info: Feed<ConfigMap>;
  readonly refusals: Feed<ConfigMap>;
  readonly scaler: Feed<Deployment>;
  readonly scalerStatus: Feed<ConfigMap>;
  readonly podsByNode: Index<Pod>;
  /** By the server's short name, which may have been used more than once. */
  readonly endedByName: Index<EndedServer>;
  /** Goes up with every change. */
  changes = 0;
  private readonly all: Pick<Feed<KubeObject>, 'run' | 'kind' | 'failure' | 'isClosed'>[] = [];

  constructor(
    masters: Masters,
    clock: Clock,
    /** The only one that may be read. */
    readonly namespace: string | undefined,
  ) {
    const watch = <T extends KubeObject>(kind: Kind<T>, options?: Partial<CacheOptions<T>>): Feed<T> => {
      const feed = new Feed(masters, kind, { clock, namespace, ...options });
      feed.onChange(() => this.changes++);
      this.all.push(feed);
      return feed;
    };
    const watchOne = <T extends KubeObject>(kind: Kind<T>, { namespace, name }: Ref): Feed<T> =>
      watch(kind, { namespace, fieldSelector: `metadata.name=${name}` });
    this.nodes = watch(Node);
    this.fleets = watch(Fleet);
    this.servers = watch(GameServer, { trim: withoutTemplate });
    this.sets = watch(GameServerSet);
    this.autoscalers = watch(FleetAutoscaler);
    this.pods = watch(Pod, { trim: onlyRoomTaken });
    this.ended = watch(EndedServer);
    this.controller = watchOne(Deployment, CONTROLLER);
    this.info = watchOne(ConfigMap, CLUSTER_INFO);
    this.refusals = watchOne(ConfigMap, REFUSALS);
    this.scaler = watchOne(Deployment, SCALER);
    this.scalerStatus = watchOne(ConfigMap, SCALER);
    this.podsByNode = this.pods.index(({ spec }) => spec.nodeName);
    this.endedByName = this.ended.index(({ metadata, spec }) => shortName({ ...metadata, name: spec.server }));
  }

  async run(signal: AbortSignal): Promise<void> {
    // The list of pods is as long as that of servers, and the first draw does not need it.
    const later = this.servers.synced(signal).catch(() => undefined);
    await Promise.all(
      this.all.map((feed) => (feed === this.pods ? later.then(() => feed.run(signal)) : feed.run(signal))),
    );
  }

  /** Whether there is enough to draw. */
  get isLoaded(): boolean {
    return [this.nodes, this.fleets, this.sets, this.servers].every(({ hasSynced }) => hasSynced);
  }

  /** The same release began to remember ended servers and to count refusals. */
  get isOlderCluster(): boolean {
    return this.ended.isClosed && isNotFound(this.ended.failure);
  }

  /** Why the data is not current, if it is not. */
  get trouble(): string | undefined {
    const behind = this.all.find(({ failure, isClosed }) => failure !== undefined && !isClosed);
    return behind && messageOf(behind.failure);
  }

  /** What is left out, and why. */
  get gaps(): string[] {
    const gaps = this.all
      .filter(({ isClosed }) => isClosed)
      .map(({ kind, failure }) => {
        if (!isNotFound(failure)) return `These credentials may not read ${kind.plural}, so those are left out.`;
        return kind === EndedServer
          ? 'This cluster does not keep ended servers or count refusals yet. Run `kube-up up` once.'
          : 'This cluster has no fleet controller. Finish it with `kube-up up`.';
      });
    const scope = `Only the namespace ${this.namespace} can be read, so the nodes' other servers and their free room are not shown.`;
    return [...new Set(gaps), ...(this.namespace ? [scope] : [])];
  }
}

/** The object of a watch that has one at most. */
export const only = <T extends KubeObject>(feed: Feed<T>): T | undefined => [...feed.values()][0];
