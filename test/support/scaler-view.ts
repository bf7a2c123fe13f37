// What the scaler has done to a cluster with one master, seen from outside.
import type { EC2 } from '@aws-sdk/client-ec2';
import type { KubeApi } from '../../src/kube/index.js';
import { SCALER, scalerStatusIn } from '../../src/reports/scaler.js';
import { ConfigMap, Node } from '../../src/resources/core/index.js';

export const scalerStatusOf = async (api: KubeApi) => scalerStatusIn(await api.get(ConfigMap, SCALER))!;

/** Its latest decisions, one a line. */
export const scalerSaid = async (api: KubeApi) =>
  (await scalerStatusOf(api)).decisions.map(({ message }) => message).join('\n');

/** The minions that EC2, Kubernetes and the route table each know. */
export async function minionsKnown(ec2: EC2, api: KubeApi, master: string) {
  const butMaster = (ids: (string | undefined)[]) => ids.flatMap((id) => (id && id !== master ? id : [])).sort();
  const Filters = [{ Name: 'instance-state-name', Values: ['pending', 'running', 'stopping', 'stopped'] }];
  const { Reservations = [] } = await ec2.describeInstances({ Filters });
  const { RouteTables = [] } = await ec2.describeRouteTables({});
  const routes = RouteTables.flatMap(({ Routes = [] }) => Routes).filter(({ GatewayId }) => !GatewayId);
  return {
    instances: butMaster(Reservations.flatMap(({ Instances = [] }) => Instances.map((one) => one.InstanceId))),
    nodes: butMaster((await api.list(Node)).items.map(({ metadata }) => metadata.name)),
    routes: butMaster(routes.map(({ InstanceId = 'dead' }) => InstanceId)),
  };
}
