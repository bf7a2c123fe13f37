// Multi-cluster allocation, which only the leader does.
import { randomUUID } from 'node:crypto';
import { Code } from '@connectrpc/connect';
import { messageOf } from '../../../base/errors.js';
import { isTransient } from '../../../kube/index.js';
import {
  clusterNameOf,
  type GameServerAllocationPolicy,
  policySelectorOf,
  requestIdOf,
} from '../../../resources/index.js';
import type { ControllerContext } from '../../context.js';
import type { Allocator, Outcome } from '../allocator.js';
import { type Answer, type Order, statusOf } from '../reply.js';
import { type Cluster, failed } from './cluster.js';
import { Coordinator } from './coordinator.js';
import { Directory } from './directory.js';
import { type ClusterMetrics, clusterMetrics } from './metrics.js';
import { orderOf } from './order.js';

/** Allocates one of this cluster's own servers. */
export type Local = (order: Order) => Promise<Outcome>;

export class Clusters {
  private readonly directory: Directory;
  private readonly coordinator: Coordinator;
  private readonly metrics: ClusterMetrics;

  constructor(
    context: ControllerContext,
    private readonly allocator: Allocator,
  ) {
    this.directory = new Directory(context);
    this.coordinator = new Coordinator(context.clock, context.random);
    this.metrics = clusterMetrics(context.metrics, this.directory);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.directory.run(signal);
  }

  async allocate(order: Order, local: Local, isWanted: () => boolean): Promise<Answer> {
    const { namespace, request } = order;
    const policies = await this.directory.select(namespace, policySelectorOf(request.spec));
    if (policies.length === 0) {
      const remedy = `Create a GameServerAllocationPolicy in the namespace ${namespace} that fits the policySelector`;
      return failed(Code.Unknown, `There is no multi-cluster allocation policy for this request. ${remedy}`);
    }
    // With an id, a request whose reply is lost can go on to another endpoint of the same cluster.
    const requestId = requestIdOf(request) ?? randomUUID();
    const clusterOf = (policy: GameServerAllocationPolicy): Cluster =>
      this.counted(namespace, this.directory.remoteOf(policy) ?? localCluster(policy, local, this.allocator));
    const { tried, drained } = orderOf(policies, requestId);
    const route = { requestId, tried: tried.map(clusterOf), drained: drained.map(clusterOf), isWanted };
    const answer = await this.coordinator.allocate(order, route);
    this.metrics.answered(namespace, answer);
    return answer;
  }

  /** Answers another cluster. */
  async find(namespace: string, requestId: string, ticket: number): Promise<Answer> {
    const isBusy = this.coordinator.goesFirst(namespace, requestId, ticket);
    return { ...statusOf(await this.allocator.find(namespace, requestId)), isBusy };
  }

  private counted(namespace: string, cluster: Cluster): Cluster {
    return {
      name: cluster.name,
      namespace: cluster.namespace,
      isLocal: cluster.isLocal,
      find: (requestId, ticket) => cluster.find(requestId, ticket),
      allocate: async (request, requestId) => {
        const answer = await cluster.allocate(request, requestId);
        this.metrics.tried(namespace, cluster.name, answer);
        return answer;
      },
    };
  }
}

function localCluster(policy: GameServerAllocationPolicy, local: Local, allocator: Allocator): Cluster {
  const namespace = policy.spec.connectionInfo?.namespace ?? policy.metadata.namespace ?? '';
  const failure = (error: unknown): Answer =>
    failed(isTransient(error) ? Code.Unavailable : Code.Unknown, messageOf(error));
  return {
    name: clusterNameOf(policy),
    namespace,
    isLocal: true,
    find: (requestId) => allocator.find(namespace, requestId).then(statusOf, failure),
    allocate: (request) =>
      local({ namespace, request }).then(
        (outcome) => ({ ...statusOf(outcome), hasCheckedId: true }),
        (error: unknown) => ({ ...failure(error), isLost: isTransient(error) }),
      ),
  };
}
