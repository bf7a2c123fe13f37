// A local cluster whose default group scales itself from 1 to 3 minions, each with five ports.
import { expect } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { EXAMPLE } from '../../src/install/index.js';
import type { ClusterReport } from '../../src/provision/index.js';
import { ANNOTATIONS, Fleet, GameServer, GameServerAllocation, isReady } from '../../src/resources/index.js';
import { clientsFor } from '../support/cloud.js';
import { masterOf, useLocalCluster } from '../support/local-cluster.js';
import { minionsKnown, scalerSaid, scalerStatusOf } from '../support/scaler-view.js';

export const PATIENT = { timeout: 5 * MINUTE, interval: 500 };

const FLAGS = '--example --port-range 7000-7004 --min-minions 1 --max-minions 3 --idle-after 10s'.split(' ');

export function useScaledCluster(name: string) {
  const cluster = useLocalCluster(name, FLAGS);
  const ec2 = () => clientsFor(cluster.report.endpoint).ec2;
  const readyServers = async () => (await cluster.api.list(GameServer)).items.filter(isReady);
  const sightings = () => minionsKnown(ec2(), cluster.api, masterOf(cluster.report).id);

  return {
    ...{ cluster, ec2, readyServers },
    scalerStatus: () => scalerStatusOf(cluster.api),
    minions: async () => (await sightings()).instances,
    status: async () => JSON.parse((await cluster.start(['status', '--json'])).stdout) as ClusterReport,
    said: () => scalerSaid(cluster.api),
    scale: (replicas: number) => cluster.api.patch(Fleet, EXAMPLE, { merge: { spec: { replicas } } }),

    /** Waits until there are just these minions, each with its Node and its route, and this many Ready servers. */
    expectToSettleOn: async (ids: unknown[], ready: number) => {
      const seen = async () => ({ ...(await sightings()), ready: (await readyServers()).length });
      await expect.poll(seen, PATIENT).toEqual({ instances: ids, nodes: ids, routes: ids, ready });
    },

    /** Nothing, if the request is refused. With an id, that is no problem to `status` once a repeat is served. */
    allocate: async (matchLabels = {}, id = '') => {
      const metadata = { namespace: EXAMPLE.namespace, annotations: { [ANNOTATIONS.requestId]: id } };
      const request = { metadata, spec: { selectors: [{ matchLabels }] } };
      const name = (await cluster.api.create(GameServerAllocation, request)).status?.gameServerName;
      return name ? cluster.api.get(GameServer, { ...EXAMPLE, name }) : undefined;
    },
  };
}
