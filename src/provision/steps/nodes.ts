import * as cloud from '../../aws/index.js';
import { KubeUpError } from '../../base/errors.js';
import { isNodeReady, Node } from '../../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';
import { admitMinions } from '../admission.js';
import { withdrawJoinToken } from '../cluster/join-tokens.js';
import { agentServes, deleteNode, joinNodes, nodesByName } from '../cluster/joining.js';
import { hasRightAddresses, isSetUp, type WiredMachine } from '../cluster/node-setup.js';
import { type Facts, type Finding, step } from '../graph/step.js';
import { onCluster, patienceWith, waitingOf } from '../patience.js';
import { podRangeOf } from '../pod-routes.js';
import { zoneOf } from '../preflight.js';
import { masterIn, minionsIn } from '../survey/inventory.js';
import { staleAmong } from '../survey/survey.js';
import { groupOf, isMaster } from '../tags.js';
import { kubernetesApi as api } from './kubernetes-api.js';
import { routeTable } from './network.js';
import { routes } from './wiring.js';

function machineOf({ settings }: Facts, instance: cloud.Instance): WiredMachine {
  const group = settings.groups.find(({ name }) => name === groupOf(instance));
  return {
    id: instance.id,
    role: isMaster(instance) ? 'master' : 'minion',
    group: groupOf(instance),
    privateIp: instance.privateIp ?? '',
    publicIp: instance.publicIp,
    podCidr: podRangeOf(instance, settings) ?? '',
    region: settings.region ?? '',
    zone: zoneOf(settings),
    instanceType: instance.type,
    spot: instance.spot,
    labels: group?.labels,
    taints: group?.taints,
  };
}

function* reviewNode(facts: Facts, instance: cloud.Instance | undefined): Generator<Finding> {
  if (!facts.cluster || instance?.state !== 'running') return;
  const { id } = instance;
  const node = facts.cluster.nodes.get(id);
  const machine = machineOf(facts, instance);
  if (!node) {
    const what = isMaster(instance) ? `Admit ${id}` : `Admit ${id}, or replace it if it does not join`;
    yield {
      code: 'node-not-joined',
      subject: id,
      message: `${id} has not joined.`,
      change: { action: 'change', what },
    };
  } else if (!isSetUp(node, machine)) {
    const change = { action: 'change', what: `Set the addresses, labels and taints of the Node ${id}` } as const;
    yield hasRightAddresses(node, machine)
      ? {
          code: 'node-not-set-up',
          subject: id,
          message: `The Node ${id} lacks its pod range, labels or taints.`,
          change,
        }
      : {
          code: 'address-changed',
          subject: id,
          message: `The Node ${id} does not have its instance's addresses.`,
          change,
        };
  } else if (!isNodeReady(node)) {
    const remedy = `Read its console with \`kube-up logs ${id}\`.`;
    const orRemove = ` To be rid of it, run \`kube-up shrink --node ${id}\`, then \`kube-up grow\`.`;
    yield {
      code: 'node-not-ready',
      subject: id,
      message: `${id} is not Ready.`,
      remedy: remedy + (isMaster(instance) ? '' : orRemove),
    };
  } else if (!isMaster(instance) && !node.spec?.unschedulable && !agentServes(node)) {
    const remedy = `Read the events and the log of its agent's pod, in the namespace ${SYSTEM_NAMESPACE}.`;
    yield { code: 'agent-missing', subject: id, message: `${id} has no agent, so it can take no game.`, remedy };
  }
}

const staleNodesGone = step({
  title: 'Stale Nodes removed',
  needs: { api },
  review: ({ staleNodes }) =>
    staleNodes.map((name) => ({
      code: 'node-stale',
      subject: name,
      message: `The Node ${name} has no instance.`,
      change: { action: 'delete', what: `Stale Node ${name}` },
    })),
  async run(context, { api }) {
    // A master that was down when the survey was taken could not be asked then.
    const nodes = context.cluster?.nodes ?? (await onCluster(context, 'the Nodes', () => nodesByName(api)));
    const stale = await staleAmong(context.aws, nodes, context.inventory);
    for (const name of stale) await onCluster(context, `the Node ${name} to go`, () => deleteNode(api, name));
  },
});

export const masterNode = step({
  title: 'Master Ready',
  needs: { api, routes },
  review: (facts) => reviewNode(facts, masterIn(facts.inventory)),
  async run(context, { api, routes }) {
    const machine = machineOf(context, cloud.required(await routes[0], 'master'));
    const [late] = await joinNodes(api, [machine], {
      ...waitingOf(context, patienceWith(context, machine.id)),
      needsAgent: false,
    });
    if (late)
      throw new KubeUpError(`The master ${late.id} ${late.state}.`, {
        remedy: `Read its console with \`kube-up logs ${late.id}\`.`,
      });
    const { status } = await onCluster(context, "the master's Node", () => api.get(Node, { name: machine.id }));
    const { master } = context.store.cluster ?? {};
    const kubernetes = status?.nodeInfo?.kubeletVersion;
    if (master) await context.store.update('cluster', { master: { ...master, kubernetes } });
  },
});

export const minionNodes = step({
  title: 'Minions Ready',
  // A dead minion's Node goes before a new minion takes over its pod range.
  needs: { api, routes, routeTable, staleNodesGone },
  review: (facts) => minionsIn(facts.inventory).flatMap((minion) => [...reviewNode(facts, minion)]),
  async run(context, { api, routes, routeTable }) {
    const wired = (await Promise.all(routes.slice(1))).filter((minion) => minion !== undefined);
    await admitMinions(
      context,
      { api, routeTable },
      wired.map((minion) => machineOf(context, minion)),
    );
  },
});

export const joinTokenGone = step({
  title: 'Join token withdrawn',
  needs: { api, masterNode, minionNodes },
  async run(context, { api }) {
    const token = context.store.secrets?.joinToken;
    if (token) await onCluster(context, 'the join token to go', () => withdrawJoinToken(api, token));
  },
});
