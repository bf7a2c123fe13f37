import { isDeepStrictEqual } from 'node:util';
import { keyOf, refOf } from '../../kube/index.js';
import { isNodeReady, type Node, pressuresOn } from '../../resources/core/index.js';
import { lacksAgent } from '../../resources/index.js';
import { ownerKey } from '../census.js';
import { ownerLabelsOf } from '../children.js';
import { type ControllerContext, type Part, queueOf } from '../context.js';
import { decideServer, type Evidence, type ServerSituation } from './decide.js';
import { takeStep } from './steps.js';

const CONCURRENCY = 32;

/** What a node's servers care about. A heartbeat changes none of it. */
const relevantStateOf = (node: Node | undefined): unknown =>
  node && [isNodeReady(node), lacksAgent(node), pressuresOn(node), node.status?.addresses, node.metadata.labels];

/** Gives each server its ports and its pod, follows the pod and its node, and removes the server when it ends. */
export function serversPart(context: ControllerContext): Part {
  const { sets, servers, pods, nodes, ports, podHolds, clock } = context;
  const nodeReads = new Map<string, Promise<unknown>>();
  let leadingSince = 0;

  function situationOf(key: string): ServerSituation | undefined {
    const server = servers.get(key);
    if (!server) return undefined;
    const pod = pods.get(key);
    const set = sets.get(ownerKey(server, 'GameServerSet') ?? '');
    return {
      server,
      ownerLabels: set && ownerLabelsOf(set),
      pod,
      node: nodes.get(pod?.spec.nodeName ?? ''),
      now: clock.now(),
      leadingSince,
      portFault: context.portFaultOf(server),
      portsFit: () => ports.fitsSomewhere(server),
      nextPortRetryAt: ports.nextRetryAt(server),
    };
  }

  /** All the servers of a lost node ask at once, so they share the read. */
  function readNode(name: string): Promise<unknown> {
    const read = nodeReads.get(name) ?? nodes.refresh({ name }).finally(() => nodeReads.delete(name));
    nodeReads.set(name, read);
    return read;
  }

  async function reconcile(key: string): Promise<number | void> {
    const confirmed = new Set<Evidence>();
    for (let situation = situationOf(key); situation; situation = situationOf(key)) {
      const step = decideServer(situation);
      if (step.do === 'delete pod' && podHolds.has(key)) return;
      if (!('evidence' in step) || confirmed.has(step.evidence)) {
        if (step.do === 'end' && step.ending.reason === 'PortTaken') ports.giveUp(situation.server);
        return takeStep(context, situation.server, step);
      }
      // What is cached or missing is never enough to end a server.
      await (step.evidence === 'pod' ? pods.refresh(refOf(key)) : readNode(situation.pod?.spec.nodeName ?? ''));
      confirmed.add(step.evidence);
    }
  }

  const queue = queueOf(context, 'servers', CONCURRENCY, reconcile);
  const podsByNode = pods.index((pod) => pod.spec.nodeName);
  const addIfServer = (key: string): void => servers.get(key) && queue.add(key);
  ports.onWake(addIfServer);
  podHolds.onRelease(addIfServer);
  servers.onChange((_, server) => server && queue.add(keyOf(server.metadata)));
  pods.onChange((before, after = before) => after && addIfServer(keyOf(after.metadata)));
  nodes.onChange((before, after) => {
    if (isDeepStrictEqual(relevantStateOf(before), relevantStateOf(after))) return;
    for (const pod of podsByNode.values((after ?? before)?.metadata.name ?? '')) addIfServer(keyOf(pod.metadata));
  });

  return {
    lead(signal) {
      leadingSince = clock.now();
      return queue.run(signal);
    },
  };
}
