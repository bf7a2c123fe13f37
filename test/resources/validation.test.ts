import { describe, expect, test } from 'vitest';
import {
  fleetResource,
  formatProblem,
  gameServerResource,
  gameServerSetResource,
  type Resource,
  type AdmissionContext,
} from '../../src/resources/index.js';
import { POD_TEMPLATE } from '../support/servers.js';

const container = (fields: object) => ({
  template: { spec: { containers: [{ name: 'game', image: 'game', ...fields }] } },
});
const server = (spec: object = {}, metadata: object = {}) => ({
  metadata: { name: 'a', ...metadata },
  spec: { template: POD_TEMPLATE, ...spec },
});
const fleet = (spec: object = {}) => ({
  metadata: { name: 'a' },
  spec: { template: { spec: server().spec }, ...spec },
});
const steps = (maxSurge: unknown, maxUnavailable?: unknown) => ({
  strategy: { rollingUpdate: { maxSurge, maxUnavailable } },
});
const port = (fields: object) => ({ ports: [{ containerPort: 1, ...fields }] });
const two = { template: { spec: { containers: ['a', 'b'].map((name) => ({ name, image: name })) } } };

function problemsOf(resource: Resource, manifest: unknown, context: AdmissionContext = { portRanges: ['default'] }) {
  const result = resource.admit(manifest, context);
  return result.ok ? [] : result.problems.map(formatProblem);
}

describe('a GameServer', () => {
  test('gets its defaults, and a status that its manifest cannot set', () => {
    const spec = {
      ...port({}),
      health: { periodSeconds: 0 },
      counters: { a: {} },
      lists: { b: {} },
      players: { initialCapacity: 4 },
    };
    expect(gameServerResource.parse({ ...server(spec), status: { state: 'Allocated' } })).toMatchObject({
      metadata: { finalizers: ['agones.dev/controller'] },
      spec: {
        container: 'game',
        ports: [{ portPolicy: 'Dynamic', protocol: 'UDP', range: 'default', container: 'game' }],
        health: { disabled: false, initialDelaySeconds: 5, periodSeconds: 5, failureThreshold: 3 },
        scheduling: 'Packed',
        sdkServer: { logLevel: 'Info', grpcPort: 9357, httpPort: 9358 },
      },
      status: {
        state: 'PortAllocation',
        counters: { a: { count: 0, capacity: 1000 } },
        lists: { b: { capacity: 1000, values: [] } },
        players: { count: 0, capacity: 4 },
        eviction: { safe: 'Never' },
      },
    });
  });

  test.each([
    ['empty keys, as YAML leaves them', { ports: null, health: null, counters: { rooms: null } }],
    [
      "a Go client's empty values",
      { template: { ...POD_TEMPLATE, metadata: { creationTimestamp: null } }, container: '' },
    ],
    [
      'one number under two protocols',
      { ports: ['UDP', 'TCP'].map((protocol) => ({ portPolicy: 'Static', containerPort: 1, hostPort: 1, protocol })) },
    ],
    [
      'a request equal to its limit in other units',
      container({ resources: { requests: { cpu: '700m' }, limits: { cpu: 0.7 } } }),
    ],
  ])('may have %s', (_, spec) => {
    expect(problemsOf(gameServerResource, server(spec))).toEqual([]);
  });

  test.each<[object, string, object?]>([
    [{ template: undefined }, 'spec.template is required'],
    [{ helth: {} }, 'spec.helth is not a known field; did you mean health?'],
    [
      container({ resouces: {} }),
      'spec.template.spec.containers[0].resouces is not a known field; did you mean resources?',
    ],
    [container({ env: [{ name: 'A', value: 1 }] }), 'env[0].value must be text (put it in quotes)'],
    [container({ resources: { limits: { memory: '64MB' } } }), 'resources.limits.memory must be an amount'],
    [
      container({ resources: { requests: { memory: '1Gi' }, limits: { memory: '1G' } } }),
      'requests.memory must be less than or equal to memory limit',
    ],
    [
      { template: { spec: { ...POD_TEMPLATE.spec, hostNetwork: true } } },
      'spec.template.spec.hostNetwork is not supported',
    ],
    [two, 'spec.container is required when using multiple containers'],
    [{ ...two, container: 'c' }, 'spec.container must name one of the containers: a, b'],
    [{ ports: [{}] }, 'spec.ports[0].containerPort must be defined'],
    [port({ containerPort: 65536 }), 'spec.ports[0].containerPort must be at most 65535'],
    [port({ hostPort: 1 }), 'spec.ports[0].hostPort cannot be specified'],
    [port({ portPolicy: 'Passthrough' }), 'spec.ports[0].containerPort cannot be specified'],
    [port({ portPolicy: 'Static' }), 'spec.ports[0].hostPort is required'],
    [port({ protocol: 'udp' }), 'spec.ports[0].protocol must be one of UDP, TCP, TCPUDP'],
    [port({ container: 'other' }), 'spec.ports[0].container must be empty or the name of a container'],
    [port({ range: 'voice' }), "spec.ports[0].range must be one of this cluster's port ranges: default"],
    [port({ protocol: 'TCP', containerPort: 9358 }), "spec.ports[0].containerPort is one of the SDK's ports"],
    [{ sdkServer: { grpcPort: 9358 } }, 'spec.sdkServer.httpPort must differ from grpcPort'],
    [{ counters: { rooms: { count: -1 } } }, 'spec.counters.rooms.count must be at least 0'],
    [{ lists: { tags: { values: ['a', 'a'] } } }, 'spec.lists.tags.values must be unique'],
    [{ lists: { tags: { capacity: 1001 } } }, 'spec.lists.tags.capacity must be at most 1000'],
    [{}, 'metadata.name must be at most 63 characters', { name: 'a'.repeat(64) }],
    [{}, 'metadata.name must be lower-case', { name: 'My_Game' }],
    [{}, 'metadata.labels.map is not a valid label value', { labels: { map: '$(id)' } }],
    [{}, 'metadata.labels[a b] is not a valid key', { labels: { 'a b': '' } }],
    [
      {},
      'metadata.annotations[agones.dev/dev-address] must be a valid IP',
      { annotations: { 'agones.dev/dev-address': 'desk' } },
    ],
    [
      port({}),
      'spec.ports[0].portPolicy must be Static on a development server',
      { annotations: { 'agones.dev/dev-address': '192.0.2.1' } },
    ],
  ])('is refused for %j: %s', (spec, problem, metadata) => {
    expect(problemsOf(gameServerResource, server(spec, metadata))).toEqual([expect.stringContaining(problem)]);
  });
});

describe('a Fleet', () => {
  test('gets its own defaults, and none in its template', () => {
    expect(fleetResource.parse(fleet({ priorities: [{ type: 'List', key: 'a' }] })).spec).toEqual({
      replicas: 0,
      scheduling: 'Packed',
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } },
      priorities: [{ type: 'List', key: 'a', order: 'Ascending' }],
      template: fleet().spec.template,
    });
  });

  test.each([steps(0), steps(1, '0%'), steps('99%', 500)])('may roll by %j', (spec) => {
    expect(problemsOf(fleetResource, fleet(spec))).toEqual([]);
  });

  test.each([
    [steps(0, '0%'), 'spec.strategy.rollingUpdate.maxUnavailable cannot be 0 when maxSurge is 0'],
    [steps('100%'), 'spec.strategy.rollingUpdate.maxSurge must be a whole number'],
    [steps('2'), 'spec.strategy.rollingUpdate.maxSurge must be a whole number'],
    [{ replicas: 1.5 }, 'spec.replicas must be a whole number'],
    [{ replicas: 100_001 }, 'spec.replicas must be at most 100000'],
    [{ allocationOverflow: { labels: { a: '!' } } }, 'spec.allocationOverflow.labels.a is not a valid label value'],
    [{ template: { spec: server({ ports: [{}] }).spec } }, 'spec.template.spec.ports[0].containerPort must be defined'],
  ])('is refused for %j', (spec, problem) => {
    expect(problemsOf(fleetResource, fleet(spec))).toEqual([expect.stringContaining(problem)]);
  });
});

test("a set's size may change, and its template may not", () => {
  const previous = gameServerSetResource.parse(fleet({ replicas: 1 }));
  expect(problemsOf(gameServerSetResource, fleet({ replicas: 2 }), { previous })).toEqual([]);
  const changed = fleet({ replicas: 1, template: { spec: server(port({})).spec } });
  expect(problemsOf(gameServerSetResource, changed, { previous })).toEqual([
    'spec.template cannot be updated after creation',
  ]);
});
