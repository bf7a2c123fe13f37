import pLimit from 'p-limit';
import { DeadlineError } from '../../base/errors.js';
import { done, notYet } from '../../base/wait.js';
import { ifPresent, type KubeApi } from '../../kube/index.js';
import { isNodeReady, Node } from '../../resources/core/index.js';
import { approveNewcomers } from './approvals.js';
import { isSetUp, storeNodeSetUp, type WiredMachine } from './node-setup.js';
import { type Waiting, waitOnCluster } from './waiting.js';

const WRITES_AT_ONCE = 16;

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

function whatIsMissing(node: Node | undefined, machine: WiredMachine, needsAgent: boolean): string | undefined {
  if (!node) return 'has not joined';
  if (!isSetUp(node, machine)) return 'is being set up';
  if (!isNodeReady(node)) return 'is not Ready';
  // A cordoned node takes no games, so it may have no agent.
  const takesGames = machine.role === 'minion' && !node.spec?.unschedulable;
  if (needsAgent && takesGames && !hasAgent(node)) return 'has no agent yet';
  return undefined;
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
  const limit = pLimit(WRITES_AT_ONCE);
  let stragglers: Straggler[] | undefined;
  try {
    return await waitOnCluster('the nodes to be Ready', waiting, async () => {
      // An API server that is away says nothing about the machines.
      stragglers = undefined;
      const nodes = await nodesByName(api);
      const late = machines.flatMap((machine) => {
        const node = nodes.get(machine.id);
        const state = whatIsMissing(node, machine, needsAgent);
        return state ? [{ machine, node, state }] : [];
      });
      stragglers = late.map(({ machine, node, state }) => ({ id: machine.id, state, joined: node !== undefined }));
      const [first] = stragglers;
      if (!first) return done([]);
      await approveNewcomers(
        api,
        stragglers.filter(({ joined }) => !joined).map(({ id }) => id),
      );
      await limit.map(late, async ({ machine, node }) => node && (await storeNodeSetUp(api, node, machine)));
      return notYet(`${machines.length - late.length} of ${machines.length} ready; ${first.id} ${first.state}`);
    });
  } catch (error) {
    if (error instanceof DeadlineError && stragglers) return stragglers;
    throw error;
  }
}

/** For a Node whose instance is gone. Kubernetes then deletes its pods, and the controller its game servers. */
export async function deleteNode(api: KubeApi, name: string): Promise<void> {
  await ifPresent(api.delete(Node, { name }));
}
