import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { decideServer, type ServerSituation } from '../../../src/controller/servers/decide.js';
import { NO_AGENT_TAINT } from '../../../src/resources/agent.js';
import type { ContainerState, Node, Pod, PodStatus } from '../../../src/resources/core/index.js';
import type { GameServerState, GameServerStatus } from '../../../src/resources/index.js';
import { aNode, aServer } from '../../support/servers.js';

const NOW = Date.UTC(2027, 0, 1);
const ago = (ms: number) => new Date(NOW - ms).toISOString();
const node = aNode('n');
const PLACED = { nodeName: 'n', address: '198.18.0.1', addresses: node.status!.addresses };
const FLEETLESS = { ownerReferences: [] };
const DELETED = { deletionTimestamp: ago(0) };

const unplaced = (status: GameServerStatus = {}, metadata = {}) =>
  aServer('s', { state: 'Starting', ...status }, metadata);
const placed = (state: GameServerState, metadata = {}) => aServer('s', { state, ...PLACED }, metadata);
function pod(status: PodStatus = {}, metadata = {}, nodeName = 'n'): Pod {
  const ownerReferences = [{ apiVersion: '', kind: 'GameServer', name: 's', uid: 's', controller: true }];
  return { metadata: { name: 's', ownerReferences, ...metadata }, spec: { nodeName, containers: [] }, status };
}
const game = (state: ContainerState, lastState?: ContainerState) =>
  pod({
    containerStatuses: [
      { name: 'other', state: { running: {} } },
      { name: 'game', state, lastState },
    ],
  });
const rejected = (message: string, since = 0) =>
  pod(
    {
      conditions: [
        { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message, lastTransitionTime: ago(since) },
      ],
    },
    {},
    '',
  );
const silentFor = (ms: number): Node => ({
  ...node,
  status: { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime: ago(ms) }] },
});
const agentless: Node = { ...node, spec: { taints: [{ key: NO_AGENT_TAINT, effect: 'NoSchedule' }] } };
const withAddresses = (...types: string[]): Node => ({
  ...node,
  status: { ...node.status, addresses: types.map((type) => ({ type, address: type })) },
});
const NO_PORTS = "1 node(s) didn't have free ports for the requested pod ports.";

const nothing = (againInMs?: number) => (againInMs ? { do: 'nothing', againInMs } : { do: 'nothing' });
const ends = (reason: string, state = 'Unhealthy') => ({ do: 'end', ending: { state, reason } });
const updates = (status: object) => ({ do: 'update', status });

test.each<[string, Partial<ServerSituation>, object]>([
  [
    'an ended server on a silent node is held for as long as its pod',
    { server: placed('Shutdown', { finalizers: [] }), pod: pod({}, DELETED), node: silentFor(0) },
    { do: 'hold' },
  ],
  [
    'a new server claims ports',
    { server: unplaced({ state: 'PortAllocation' }), pod: undefined },
    { do: 'claim ports' },
  ],
  ['then gets a pod', { server: unplaced(), pod: undefined }, { do: 'create pod' }],
  [
    "but never takes over a stranger's",
    { server: unplaced(), pod: pod({}, FLEETLESS) },
    updates({ reason: 'PodNameTaken' }),
  ],
  [
    'it is Scheduled as soon as the pod has a node',
    { server: unplaced() },
    updates({ state: 'Scheduled', nodeName: 'n' }),
  ],
  [
    'at a public name before a public address',
    { server: unplaced(), node: withAddresses('InternalIP', 'ExternalIP', 'ExternalDNS') },
    updates({ address: 'ExternalDNS' }),
  ],
  ['and not before the node has an address', { server: unplaced(), node: withAddresses('Hostname') }, nothing()],
  [
    "the pod's IP waits for the next write",
    { server: placed('Scheduled'), pod: pod({ podIPs: [{ ip: '10.1.1.1' }] }) },
    nothing(),
  ],
  ['RequestReady becomes Ready', { server: placed('RequestReady') }, updates({ state: 'Ready' })],
  ['a Ready server needs nothing', {}, nothing()],

  [
    'a vanished pod ends a match',
    { server: placed('Allocated'), pod: undefined },
    { ...ends('PodGone'), evidence: 'pod' },
  ],
  [
    'a server ends if its pod was made anew on another node',
    { server: placed('Scheduled'), pod: pod({}, {}, 'other') },
    { ...ends('PodGone'), evidence: 'pod' },
  ],
  ['also one that was a match', { server: placed('Allocated'), pod: pod({}, {}, 'other') }, ends('PodGone')],
  [
    'unless a game may be running in that pod',
    { server: placed('Allocated'), pod: pod({ podIPs: [{ ip: '10.1.1.1' }] }, {}, 'other') },
    { do: 'update' },
  ],
  ['a pod that is being deleted is not offered', { pod: pod({}, DELETED) }, ends('PodDeleted')],
  ['but its match may finish', { server: placed('Allocated'), pod: pod({}, DELETED) }, nothing()],
  ['an evicted pod', { pod: pod({ phase: 'Failed', reason: 'Evicted' }) }, ends('PodFailed')],
  ['a game that exits 0', { pod: game({ terminated: { exitCode: 0 } }) }, ends('GameExited', 'Shutdown')],
  ['a game that crashes', { pod: game({ terminated: { exitCode: 1 } }) }, ends('GameExited')],
  ['even if it was restarted', { pod: game({ running: {} }, { terminated: { exitCode: 137 } }) }, ends('GameExited')],
  [
    'a slow pull is no fault',
    { server: placed('Scheduled'), pod: game({ waiting: { reason: 'ContainerCreating' } }) },
    nothing(),
  ],

  [
    'no CPU is a reason to wait',
    { server: unplaced(), pod: rejected('Insufficient cpu.') },
    updates({ reason: 'Unschedulable' }),
  ],
  [
    'which is written once',
    { server: unplaced({ reason: 'Unschedulable' }), pod: rejected('Too many pods.') },
    nothing(),
  ],
  [
    'a port that is taken everywhere',
    { server: unplaced(), pod: rejected(NO_PORTS), portsFit: () => false },
    ends('PortTaken'),
  ],
  [
    'a port that we see free gets time',
    { server: unplaced({ reason: 'Unschedulable' }), pod: rejected(NO_PORTS, 4 * SECOND) },
    nothing(6 * SECOND),
  ],
  [
    'and waits for its turn in the set',
    { server: unplaced({ reason: 'Unschedulable' }), pod: rejected(NO_PORTS, MINUTE), nextPortRetryAt: NOW + SECOND },
    nothing(SECOND),
  ],
  ['but not for ever', { server: unplaced(), pod: rejected(NO_PORTS, MINUTE) }, ends('PortTaken')],
  [
    'an old verdict is nothing against a match',
    { server: placed('Allocated'), pod: rejected(NO_PORTS), portsFit: () => false },
    nothing(),
  ],

  ['a deleted node', { server: placed('Allocated'), node: undefined }, { ...ends('NodeGone'), evidence: 'node' }],
  ['a node with no agent loses its idle servers', { node: agentless }, { ...ends('NoAgent'), evidence: 'node' }],
  ['but keeps its matches', { server: placed('Allocated'), node: agentless }, nothing()],
  [
    'and explains a wait that no set can end',
    { server: placed('Scheduled', FLEETLESS), node: agentless },
    updates({ reason: 'NoAgent' }),
  ],
  [
    'a pod that is given up under pressure has little time to stop',
    { server: aServer('s', { state: 'Unhealthy', reason: 'NodePressure', ...PLACED }) },
    { do: 'delete pod', graceSeconds: 2 },
  ],
  ['a silent node loses its idle servers', { node: silentFor(0) }, ends('NodeNotReady')],
  [
    'but not those that nothing would replace',
    { server: placed('Ready', FLEETLESS), node: silentFor(0) },
    nothing(30 * MINUTE),
  ],
  ['nor its matches', { server: placed('Reserved'), node: silentFor(29 * MINUTE) }, nothing(MINUTE)],
  ['until half an hour has passed', { server: placed('Allocated'), node: silentFor(30 * MINUTE) }, ends('NodeLost')],
  [
    'and it has had time to report to a master that was away',
    { server: placed('Allocated'), node: silentFor(90 * MINUTE), leadingSince: NOW },
    nothing(2 * MINUTE),
  ],
  ['a new address ends a Ready server', { node: withAddresses('ExternalIP') }, ends('AddressChanged')],
  [
    'and corrects one that is starting',
    { server: placed('Scheduled'), node: withAddresses('ExternalIP') },
    updates({ address: 'ExternalIP' }),
  ],

  ['an ended server loses its pod first', { server: placed('Unhealthy') }, { do: 'delete pod' }],
  [
    'and waits for the kubelet, even a silent one',
    { server: placed('Shutdown'), pod: pod({}, DELETED), node: silentFor(0) },
    nothing(),
  ],
  [
    'unless the node is gone',
    { server: placed('Shutdown'), pod: pod({}, DELETED), node: undefined },
    { do: 'drop pod', evidence: 'node' },
  ],
  ['then it goes', { server: placed('Allocated', DELETED), pod: undefined }, { do: 'forget' }],
  ['one with no fleet stays to be looked at', { server: placed('Unhealthy', FLEETLESS) }, nothing()],
  [
    'but not its pod that never had a node, which would keep its ports',
    { server: unplaced({ state: 'Unhealthy' }, FLEETLESS), pod: rejected(NO_PORTS) },
    { do: 'delete pod' },
  ],
  [
    'a refused one stays for 30 s',
    { server: unplaced({ state: 'Error' }, { annotations: { 'agones.dev/errored-at': ago(SECOND) } }), pod: undefined },
    nothing(29 * SECOND),
  ],
])('%s', (_, situation, step) => {
  const usual = {
    server: placed('Ready'),
    pod: pod(),
    node,
    now: NOW,
    leadingSince: 0,
    portsFit: () => true,
    nextPortRetryAt: 0,
  };
  expect(decideServer({ ...usual, ...situation })).toMatchObject(step);
});
