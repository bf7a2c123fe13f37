// `status` for someone who cannot ask AWS.
import { ifPresent } from '../../kube/index.js';
import { groupReportsOf, nodeProblems, nodeReportsOf } from '../../reports/from-nodes.js';
import { pingReport } from '../../reports/ping.js';
import { SCALER, scalerProblems, scalerStatusIn } from '../../reports/scaler.js';
import { statusReport } from '../../reports/status.js';
import type { ClusterReport, StatusReport } from '../../reports/types.js';
import { ConfigMap, Deployment } from '../../resources/core/index.js';
import { type Cluster, requireInfo } from '../context.js';
import { readObjects } from './objects.js';

const IN_AWS =
  'what only AWS knows: routes, firewall rules, backups, unfinished upgrades and restores, and machines that are outdated or have no Node';

export async function statusFromNodes(cluster: Cluster): Promise<StatusReport> {
  const { client, namespace, signal } = cluster;
  const { name, region, account, target, ping, ...ports } = requireInfo(cluster);
  const [objects, scaler, published] = await Promise.all([
    readObjects(client, ports, signal, namespace),
    ifPresent(client.get(Deployment, SCALER, { signal })),
    ifPresent(client.get(ConfigMap, SCALER, { signal })),
  ]);
  const said = scaler && scalerStatusIn(published);
  const nodes = nodeReportsOf(objects.nodes);
  const zones = [...new Set(nodes.flatMap(({ zone }) => zone ?? []))];
  const master = objects.nodes.find(({ metadata }) => metadata.name === nodes[0]?.id);
  const seen: ClusterReport = {
    name,
    region,
    account,
    endpoint: null,
    target,
    exists: true,
    zone: zones[0] ?? null,
    zones,
    kubernetesVersion: master?.status?.nodeInfo?.kubeletVersion ?? null,
    apiServer: client.connection.server,
    kubeconfig: cluster.kubeconfig ?? null,
    network: null,
    groups: groupReportsOf(nodes, said),
    ...(scaler && { decisions: said?.decisions ?? [] }),
    ...pingReport(
      ping,
      nodes.flatMap(({ role, publicIp }) => (role === 'master' && publicIp) || []),
    ),
    nodes,
    problems: [...nodeProblems(objects.nodes, said, objects.now), ...scalerProblems(scaler, said)],
  };
  const report = statusReport(seen, objects);
  if (!namespace) return { ...report, unseen: [IN_AWS] };
  // Other namespaces' pods take room too.
  const unknown = { freePorts: null, freeCpuMillis: null, freeMemoryBytes: null };
  const others = `the games outside the namespace ${namespace}, and so the nodes' free room`;
  return { ...report, nodes: report.nodes.map((node) => ({ ...node, ...unknown })), unseen: [IN_AWS, others] };
}
