import assert from 'node:assert/strict';
import { keyOf } from '../../../src/kube/index.js';
import { Node, Pod } from '../../../src/resources/core/index.js';
import { Fleet, fleetNameOf, GameServer, isReady, nodeHasAddress } from '../../../src/resources/index.js';
import { hostPortsOf } from './stand-ins.js';
import type { Testbed } from './testbed.js';

const repeatsIn = (values: readonly string[]): string[] =>
  values.toSorted().filter((value, n, all) => value === all[n - 1]);

/** Throws unless the cluster, read afresh, is what was asked for. A fast run with a wrong result counts for nothing. */
export async function checkResult({ api, handedOut }: Testbed): Promise<void> {
  const { items: fleets } = await api.list(Fleet);
  const { items: servers } = await api.list(GameServer);
  const pods = new Map((await api.list(Pod)).items.map((pod) => [keyOf(pod.metadata), pod]));
  const nodes = new Map((await api.list(Node)).items.map((node) => [node.metadata.name, node]));
  const names = (some: readonly GameServer[]): string[] => some.map(({ metadata }) => metadata.name).sort();

  assert.deepEqual(repeatsIn(handedOut), [], 'Servers were handed out twice');
  const taken = servers.filter((server) => !isReady(server));
  assert.deepEqual(names(taken), handedOut.toSorted(), 'Every server must be Ready, but for those handed out');
  assert.deepEqual(names(taken.filter(({ status }) => status.state !== 'Allocated')), [], 'Matches were ended');
  const endpoints = servers.map(({ status }) => `${status.address}:${status.ports?.[0]?.port}`);
  assert.deepEqual(repeatsIn(endpoints), [], 'Ports are shared');
  assert.equal(pods.size, servers.length, 'There must be as many pods as servers');

  for (const { metadata, spec } of fleets) {
    const members = servers.filter((server) => fleetNameOf(server) === metadata.name);
    assert.equal(members.length, spec.replicas, `The size of fleet ${metadata.name}`);
    const image = spec.template.spec.template.spec.containers[0]?.image;
    const misdescribed = members.filter((server) => {
      const pod = pods.get(keyOf(server.metadata));
      const node = nodes.get(pod?.spec.nodeName ?? '');
      if (!pod || !node || !pod.spec.containers.some((container) => container.image === image)) return true;
      return !nodeHasAddress(node, server.status.address) || hostPortsOf(pod)[0] !== server.status.ports?.[0]?.port;
    });
    assert.deepEqual(names(misdescribed), [], "Servers have no pod of their fleet's image at their address and port");
  }
}
