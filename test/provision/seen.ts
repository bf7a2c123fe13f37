import type { Instance } from '../../src/aws/index.js';
import type { Node } from '../../src/resources/core/index.js';
import type { ClusterView } from '../../src/provision/survey/cluster-view.js';
import type { Inventory } from '../../src/provision/survey/inventory.js';

export const inventoryOf = (some: Partial<Inventory>): Inventory => ({
  ...{ vpcs: [], subnets: [], gateways: [], routeTables: [], securityGroups: [], interfaces: [] },
  ...{ addresses: [], instances: [], volumes: [] },
  ...some,
});

export interface Sketch extends Partial<Instance> {
  id: string;
  group?: string;
  matches?: number;
  draining?: boolean;
  notReady?: boolean;
  annotations?: Record<string, string>;
}

export const minion = ({ group = 'default', ...sketch }: Sketch): Instance => ({
  ...{ state: 'running', stateReason: '', type: 'c6i.large', spot: false, launchedAt: 0, checksSourceDest: false },
  ...{ vpcId: undefined, privateIp: undefined, publicIp: undefined, clientToken: undefined },
  tags: { 'kube-up.dev/role': 'minion', 'kube-up.dev/group': group },
  ...sketch,
});

/** A survey of these minions, each with a Node. */
export function seen(...sketches: Sketch[]) {
  const nodeOf = ({ id, draining, notReady, annotations }: Sketch): Node => ({
    metadata: { name: id, annotations: { ...annotations, ...(draining && { 'kube-up.dev/draining': 'now' }) } },
    spec: { unschedulable: draining },
    status: { conditions: [{ type: 'Ready', status: notReady ? 'Unknown' : 'True' }] },
  });
  const cluster = {
    nodes: new Map(sketches.map((sketch) => [sketch.id, nodeOf(sketch)])),
    servers: sketches.flatMap(({ id, matches = 0 }) =>
      Array.from({ length: matches }, () => ({ metadata: {}, status: { state: 'Allocated', nodeName: id } })),
    ),
  } as unknown as ClusterView;
  return { inventory: inventoryOf({ instances: sketches.map(minion) }), cluster };
}
