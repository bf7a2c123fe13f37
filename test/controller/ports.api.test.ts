import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Node, Pod } from '../../src/resources/core/index.js';
import { GameServer, hasEnded } from '../../src/resources/index.js';
import { namesOf } from '../support/arena.js';
import { useGameCluster } from '../support/game-cluster.js';

const cluster = useGameCluster({
  settings: {
    portRanges: { default: '7000-7009', pair: '7100-7101', holed: '7200-7203' },
    reservedPorts: ['7201-7202'],
  },
});

const inRange = (range: string) => ({ ports: [{ name: 'default', containerPort: 7654, range }] });
const portOf = ({ status }: GameServer) => status.ports?.[0]?.port;

/** Pods on one node that ask for the same port, as seen at any change. */
const clashes = new Set<string>();
beforeAll(() => {
  const { pods } = cluster.standIns;
  const slotsOf = ({ spec }: Pod) =>
    spec.nodeName
      ? (spec.containers[0]!.ports ?? [])
          .filter((port) => port.hostPort)
          .map((port) => `${spec.nodeName} ${port.hostPort}/${port.protocol}`)
      : [];
  const bySlot = pods.index(slotsOf);
  pods.onChange((_, pod) => pod && slotsOf(pod).forEach((slot) => bySlot.count(slot) > 1 && clashes.add(slot)));
});
afterAll(() => expect([...clashes]).toEqual([]));

describe.concurrent('ports', () => {
  test('25 servers on 20 ports: the rest wait quietly, start when a node comes, and refill what is freed', async ({
    expect,
  }) => {
    const arena = await cluster.arena('full', 2);
    await arena.applyFleet(25);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 20, PortAllocation: 5 });
    await expect
      .poll(() => arena.servers('PortAllocation')[0]!.status)
      .toMatchObject({
        reason: 'NoFreePort',
        message: 'No usable node has a free port in 7000-7009.',
      });
    await expect
      .poll(() => arena.condition('Progressing'))
      .toMatchObject({
        status: 'False',
        message: '20 of 25 servers are up. No usable node has a free port in 7000-7009.',
      });
    await expect.poll(async () => (await arena.sets())[0]?.status?.readyReplicas).toBe(20);
    // A pod's address may be written after Ready.
    await expect.poll(() => arena.servers('Ready').filter(({ status }) => status.addresses?.length !== 3)).toEqual([]);
    const writes = cluster.controllerApi.writesIn('full').length;
    await sleep(3000);
    expect(cluster.controllerApi.writesIn('full').slice(writes)).toEqual([]);

    const [a, b, c, d] = arena.servers('Ready') as [GameServer, GameServer, GameServer, GameServer];
    await Promise.all([
      cluster.admin.delete(GameServer, a.metadata),
      cluster.admin.delete(Pod, b.metadata),
      arena.setState(c, 'Shutdown'),
      arena.setState(d, 'Unhealthy'),
      cluster.admin.delete(GameServer, arena.servers('PortAllocation')[0]!.metadata),
    ]);
    await expect.poll(() => namesOf([a, b, c, d]).filter((name) => arena.server(name))).toEqual([]);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 20, PortAllocation: 5 });

    await arena.addNode();
    await expect.poll(() => arena.tally()).toEqual({ Ready: 25 });
    expect(new Set(arena.servers().map((server) => `${server.status.address}:${portOf(server)}`)).size).toBe(25);
    expect(arena.servers().filter(({ status }) => status.reason)).toEqual([]);

    await cluster.admin.delete(Node, { name: arena.nodes[0]! });
    await expect.poll(() => arena.tally()).toEqual({ Ready: 20, PortAllocation: 5 });
  });

  test('20 games shut down at once: all go, and their ports are used again', async ({ expect }) => {
    const arena = await cluster.arena('exodus', 2);
    await arena.applyFleet(20);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 20 });
    const first = arena.servers();
    await Promise.all(first.map((server) => arena.setState(server, 'Shutdown')));
    await expect.poll(() => namesOf(first).filter((name) => arena.server(name) ?? arena.pod(name))).toEqual([]);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 20 });
  });

  test('a server whose port is taken before it is placed goes Unhealthy, and its replacement runs', async ({
    expect,
  }) => {
    const arena = await cluster.arena('robbed');
    let victim: string | undefined;
    cluster.controllerApi.meddlers.add(async ({ method, path, body }, send) => {
      if (method !== 'POST' || !path.endsWith('/robbed/pods') || victim) return send();
      const { metadata, spec } = body as Pod;
      victim = metadata.name;
      const containers = [{ name: 'thief', image: 'other', ports: spec.containers[0]!.ports }];
      await cluster.admin.create(Pod, { metadata: arena.ref('thief'), spec: { nodeName: arena.nodes[0], containers } });
      return send();
    });
    await arena.applyFleet(1, inRange('pair'));
    await expect.poll(() => arena.tally()).toEqual({ Ready: 1 });
    expect(namesOf(arena.servers())).not.toContain(victim);
    await expect
      .poll(() => arena.events())
      .toContainEqual(expect.objectContaining({ reason: 'Unhealthy', message: expect.stringContaining('free ports') }));
  });

  test("Static ports, other pods' host ports and reserved ports are left out", async ({ expect }) => {
    const arena = await cluster.arena('shared');
    const containers = [
      { name: 'other', image: 'other', ports: [{ containerPort: 1, hostPort: 7000, protocol: 'UDP' }] },
    ];
    await cluster.admin.create(Pod, { metadata: arena.ref('other'), spec: { nodeName: arena.nodes[0], containers } });
    const fixed = (hostPort: number) => ({ ports: [{ portPolicy: 'Static' as const, containerPort: 1, hostPort }] });
    await arena.createServer('fixed', fixed(7001));
    await expect.poll(() => arena.tally()).toEqual({ Ready: 1 });
    await arena.createServer('twin', fixed(7001));
    await arena.createServer('barred', fixed(7201));
    await arena.applyFleet(9);
    await arena.applyFleet(3, inRange('holed'), {}, 'holed');
    await expect.poll(() => arena.tally()).toEqual({ Ready: 11, PortAllocation: 4 });
    expect(arena.servers('Ready', 'fleet').map(portOf).sort()).toEqual([
      7002, 7003, 7004, 7005, 7006, 7007, 7008, 7009,
    ]);
    expect(arena.servers('Ready', 'holed').map(portOf).sort()).toEqual([7200, 7203]);
    expect(arena.server('barred')?.status.message).toBe('Port 7201 is reserved for the system.');
    expect(arena.server('twin')?.status.reason).toBe('NoFreePort');

    await cluster.admin.delete(Pod, arena.ref('other'));
    await expect.poll(() => arena.servers('Ready', 'fleet').length).toBe(9);
    await cluster.admin.delete(GameServer, arena.ref('fixed'));
    await expect.poll(() => arena.server('twin')?.status.state).toBe('Ready');
  });

  test('only the nodes that a template can use count', async ({ expect }) => {
    const arena = await cluster.arena('choosy');
    await arena.applyFleet(5, { ...inRange('pair'), pod: { nodeSelector: { disk: 'fast' } } });
    await expect.poll(() => arena.tally(({ status }) => status.reason)).toEqual({ NoUsableNode: 5 });
    const name = await arena.addNode();
    const taints = [{ key: 'private', effect: 'NoSchedule' }];
    await cluster.admin.patch(Node, { name }, { merge: { metadata: { labels: { disk: 'fast' } }, spec: { taints } } });
    await arena.addNode({ labels: { disk: 'fast' } });
    await expect
      .poll(() => arena.tally(({ status }) => status.reason ?? status.state))
      .toEqual({ Ready: 2, NoFreePort: 3 });
    await cluster.admin.patch(Node, { name }, { merge: { spec: { taints: null } } });
    await expect.poll(() => arena.tally()).toEqual({ Ready: 4, PortAllocation: 1 });
  });

  test('a fleet that can never be placed keeps no port from another', async ({ expect }) => {
    const arena = await cluster.arena('greedy');
    const containers = [{ name: 'game', image: 'game', resources: { requests: { cpu: '1000' } } }];
    await arena.applyFleet(3, { ...inRange('pair'), pod: { containers } }, {}, 'greedy');
    await expect.poll(() => arena.tally(({ status }) => status.reason)).toEqual({ Unschedulable: 2, NoFreePort: 1 });
    await arena.applyFleet(2, inRange('pair'));
    await expect.poll(() => arena.servers('Ready', 'fleet')).toHaveLength(2);
  });

  test('a port stays taken until its pod is gone', async ({ expect }) => {
    const arena = await cluster.arena('lingering');
    await arena.applyFleet(2, inRange('pair'));
    await expect.poll(() => arena.tally()).toEqual({ Ready: 2 });
    const ending = arena.servers()[0]!;
    const hold = (finalizers: string[]) =>
      cluster.admin.patch(Pod, ending.metadata, { merge: { metadata: { finalizers } } });
    await hold(['example.com/slow']);
    await arena.setState(ending, 'Shutdown');
    await expect.poll(() => arena.pod(ending.metadata.name)?.metadata.deletionTimestamp).toBeDefined();
    await expect.poll(() => arena.tally()).toEqual({ Ready: 1, Shutdown: 1, PortAllocation: 1 });
    await hold([]);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 2 });
  });

  test('servers with several ports get them all on one node, and none is stranded', async ({ expect }) => {
    const arena = await cluster.arena('several', 2);
    const ports = [
      { name: 'game', containerPort: 1, protocol: 'TCPUDP' as const },
      { name: 'voice', portPolicy: 'Passthrough' as const },
      { name: 'query', containerPort: 3 },
    ];
    const ended = arena.follow(() => arena.servers().filter(hasEnded).length);
    await arena.applyFleet(8, { ports });
    await expect.poll(() => arena.tally()).toEqual({ Ready: 6, PortAllocation: 2 });
    expect(ended.most).toBe(0);
  });

  test('every policy and protocol reaches the pod and the status', async ({ expect }) => {
    const arena = await cluster.arena('policies');
    await arena.createServer('all', {
      ports: [
        { name: 'both', containerPort: 100, protocol: 'TCPUDP' },
        { name: 'through', portPolicy: 'Passthrough', range: 'pair' },
        { name: 'fixed', portPolicy: 'Static', containerPort: 300, hostPort: 9000, protocol: 'TCP' },
        { name: 'inside', portPolicy: 'None', containerPort: 400, hostPort: 9001 },
      ],
    });
    await expect.poll(() => arena.server('all')?.status.state).toBe('Ready');
    const [both, through] = arena.server('all')!.spec.ports!.map(({ hostPort }) => hostPort!);
    expect([Math.floor(both! / 10), Math.floor(through! / 2)]).toEqual([700, 3550]);
    expect(arena.server('all')!.status.ports).toEqual([
      { name: 'both-tcp', port: both },
      { name: 'through', port: through },
      { name: 'fixed', port: 9000 },
      { name: 'inside', port: 400 },
      { name: 'both-udp', port: both },
    ]);
    expect(arena.pod('all')!.spec.containers[0]!.ports).toEqual([
      { containerPort: 100, hostPort: both, protocol: 'TCP' },
      { containerPort: through, hostPort: through, protocol: 'UDP' },
      { containerPort: 300, hostPort: 9000, protocol: 'TCP' },
      { containerPort: 400, protocol: 'UDP' },
      { containerPort: 100, hostPort: both, protocol: 'UDP' },
    ]);
  });
});

test('the metrics have the free ports of each node, and the names that Agones uses', async () => {
  const text = await (await cluster.http('/metrics')).text();
  expect(text).toContain('kube_up_node_free_ports{node="lingering-0",range="pair"} 0');
  expect(text).toContain('kube_up_node_free_ports{node="lingering-0",range="holed"} 2');
  expect(text).toContain('agones_gameservers_count{type="Ready",fleet_name="fleet",namespace="exodus"} 20');
  expect(text).toContain('agones_gameservers_total{type="Ready",fleet_name="fleet",namespace="exodus"} 40');
  expect(text).toContain('agones_fleets_replicas_count{name="fleet",namespace="full",type="desired"} 25');
});
