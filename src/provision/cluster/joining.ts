import { type Clock, SECOND } from '../../base/clock.js';
import { DeadlineError } from '../../base/errors.js';
import { done, notYet } from '../../base/wait.js';
import { ifPresent, isTransient, type KubeApi, WatchCache } from '../../kube/index.js';
import { isNodeReady, Node } from '../../resources/core/index.js';
import { lacksAgent } from '../../resources/index.js';
import { approveNewcomers } from './approvals.js';
import { isSetUp, storeNodeSetUp, type WiredMachine } from './node-setup.js';
import { type Waiting, waitOnCluster } from './waiting.js';
import { writeEach } from './writes.js';

// A kubelet backs off further for each moment that its request waits.
const LOOK_EVERY_MS = SECOND / 4;

export interface Straggler {
  readonly id: string;
  /** Such as "has not joined". */
  readonly state: string;
  /** Whether it has a Node. One that has may hold matches. */
  readonly joined: boolean;
}

export async function nodesByName(api: KubeApi): Promise<Map<string, Node>> {
  return new Map((await api.list(Node)).items.map((node) => [node.metadata.name, node]));
}

export const hasAgent = (node: Node): boolean => Boolean(node.metadata.annotations?.['kube-up.dev/agent']);

/** The annotation outlasts an agent that has stopped. */
export const agentServes = (node: Node): boolean => hasAgent(node) && !lacksAgent(node);

function whatIsMissing(node: Node | undefined, machine: WiredMachine, needsAgent: boolean): string | undefined {
  if (!node) return 'has not joined';
  if (!isSetUp(node, machine)) return 'is being set up';
  if (!isNodeReady(node)) return 'is not Ready';
  // A cordoned node takes no games, so it may have no agent.
  const takesGames = machine.role === 'minion' && !node.spec?.unschedulable;
  if (needsAgent && takesGames && !agentServes(node)) return 'has no agent yet';
  return undefined;
}

type Nodes = Pick<ReadonlyMap<string, Node>, 'get'>;

/**
 * Gives the Nodes from one list and a watch, so that a look costs nothing however large the cluster is. After any
 * failure of the watch it lists them each time, which shows an API server that is away.
 */
function followNodes(api: KubeApi, clock: Clock, until: AbortSignal): () => Promise<Nodes> {
  const broken = new AbortController();
  const signal = AbortSignal.any([until, broken.signal]);
  const cache = new WatchCache(api, Node, { clock, onError: (error) => broken.abort(error) });
  void cache.run(signal);
  return () => (signal.aborted ? nodesByName(api) : cache.synced(signal).then(() => cache));
}

/**
 * Admits these machines and sets up their Nodes, each as it arrives, until all are Ready; with `needsAgent`, until
 * every minion can take games. Writes nothing where all is well. Returns those that the deadline left behind.
 */
export async function joinNodes(
  api: KubeApi,
  machines: readonly WiredMachine[],
  { needsAgent, ...waiting }: Waiting & { readonly needsAgent: boolean },
): Promise<Straggler[]> {
  const lateAmong = (nodes: Nodes): Straggler[] =>
    machines.flatMap((machine) => {
      const node = nodes.get(machine.id);
      const state = whatIsMissing(node, machine, needsAgent);
      return state ? [{ id: machine.id, state, joined: node !== undefined }] : [];
    });
  const over = new AbortController();
  const until = waiting.signal ? AbortSignal.any([waiting.signal, over.signal]) : over.signal;
  const currentNodes = followNodes(api, waiting.clock, until);
  let nodes: Nodes | undefined;
  try {
    return await waitOnCluster('the nodes to be Ready', { ...waiting, everyMs: LOOK_EVERY_MS }, async () => {
      nodes = undefined;
      nodes = await currentNodes();
      const late = lateAmong(nodes);
      const [first] = late;
      if (!first) return done([]);
      const newcomers = late.filter(({ joined }) => !joined).map(({ id }) => id);
      await approveNewcomers(api, newcomers);
      await writeEach(machines, async (machine) => {
        const node = nodes?.get(machine.id);
        if (node) await storeNodeSetUp(api, node, machine);
      });
      return notYet(`${machines.length - late.length} of ${machines.length} ready; ${first.id} ${first.state}`);
    });
  } catch (error) {
    // An API server that is away says nothing about the machines.
    if (!(error instanceof DeadlineError && nodes)) throw error;
    // One that has not joined may be terminated for it, so this comes from a fresh list and never from the watch.
    return await nodesByName(api).then(lateAmong, (cause: unknown) => {
      throw isTransient(cause) ? error : cause;
    });
  } finally {
    over.abort();
  }
}

/** For a Node whose instance is gone. Kubernetes then deletes its pods, and the controller its game servers. */
export async function deleteNode(api: KubeApi, name: string): Promise<void> {
  await ifPresent(api.delete(Node, { name }));
}
