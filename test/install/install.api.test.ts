import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { systemClock } from '../../src/base/clock.js';
import { UsageError } from '../../src/base/errors.js';
import { runControllerProcess } from '../../src/controller/index.js';
import { applyExample, EXAMPLE, installAll, pingProblems, waitUntilServing } from '../../src/install/index.js';
import {
  API_ENDPOINTS,
  CLUSTER_INFO,
  DaemonSet,
  DNS_SERVICE,
  KUBEADM_DNS,
  NO_ROOM,
  RESOLVERS,
} from '../../src/install/dns-plan.js';
import { EndpointSlice } from '../../src/install/endpoints.js';
import { formatKubeconfig } from '../../src/kube/index.js';
import { ConfigMap, Deployment, Namespace, Node, Pod, Service } from '../../src/resources/core/index.js';
import { ANNOTATIONS, CONTROLLER_NAME, Fleet, LABELS, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { type ApiServer, startApiServer } from '../support/api-server.js';
import { MeddlingApi } from '../support/meddling-api.js';

const clock = systemClock;
const settings = { nodeImage: 'node:test', portRange: '7000-8000', portRanges: {}, reservedPorts: [] };
const CONTROLLER = { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_NAME };
let server: ApiServer;
let api: MeddlingApi;

beforeAll(async () => {
  // As kubeadm sets it up. The other tests' API servers route by endpoints.
  server = await startApiServer({ flags: ['--enable-aggregator-routing=false'] });
  api = new MeddlingApi(server.connection);
});
afterAll(async () => {
  api.close();
  await server.close();
});

/** Installs programs whose code is `release`, and returns the names of what was written. */
async function install(release: string, changes = {}, level = 9) {
  const before = api.writes.length;
  await installAll(
    api,
    { ...settings, ...changes },
    { clock, readBundle: (program) => gzipSync(program + release, { level }) },
  );
  return api.writes.slice(before).map(({ path }) => path.split('/').slice(-2).join('/'));
}
const bundles = async () =>
  (await api.list(ConfigMap, { labelSelector: LABELS.bundle })).items.map(({ metadata }) => metadata.name);
const runProcess = (signal: AbortSignal, install: boolean) =>
  runControllerProcess({ kubeconfig: server.kubeconfig, install, portRange: '7000-7004', logLevel: 'silent', signal });

test('a plain process refuses to start where nothing is installed', async () => {
  await expect(runProcess(AbortSignal.abort(), false)).rejects.toMatchObject({ remedy: 'Add --install.' });
});

test('a plain process installs itself and admits the example, which is then left to its owner', async () => {
  const stop = new AbortController();
  const running = runProcess(stop.signal, true);
  try {
    await expect.poll(() => api.get(Service, CONTROLLER)).toHaveProperty('spec.type', 'ExternalName');
    await waitUntilServing(api, { clock });
    await applyExample(api, settings, { clock });
    await api.patch(Fleet, EXAMPLE, { merge: { spec: { replicas: 7 } } });
    await applyExample(api, settings, { clock });
    const { spec } = await api.get(Fleet, EXAMPLE);
    expect([spec.replicas, spec.template.spec.template.spec.containers[0]!.image]).toEqual([7, 'node:test']);
  } finally {
    stop.abort();
    await running;
  }
});

test('a second install writes nothing, even from a system whose gzip differs', async () => {
  expect(await install('1')).toContain('deployments/kube-up-controller');
  expect(await install('1')).toEqual([]);
  expect(await install('1', {}, 1)).toEqual([]);
});

test('a plain process will not cut off the controller of the cluster', async () => {
  await expect(runProcess(AbortSignal.abort(), true)).rejects.toThrow(UsageError);
});

test('what was deleted or edited is put back, and nothing else is written', async () => {
  await api.delete(Service, CONTROLLER);
  await api.patch(Deployment, CONTROLLER, { merge: { spec: { replicas: 0 } } });
  expect(await install('1')).toEqual(['services/kube-up-controller', 'deployments/kube-up-controller']);
});

test('a new port range reaches the controller', async () => {
  expect(await install('1', { portRanges: { voice: '9000-9001' } })).toEqual(['deployments/kube-up-controller']);
  expect(JSON.stringify(await api.get(Deployment, CONTROLLER))).toContain('9000-9001');
});

test('the ping service is installed when asked for, is missed on a master where it does not run, and is removed', async () => {
  const ping = { namespace: SYSTEM_NAMESPACE, name: 'kube-up-ping' };
  expect(await install('1', { ping: true })).toContain('daemonsets/kube-up-ping');
  expect(await install('1', { ping: true })).toEqual([]);

  const status = { conditions: [{ type: 'Ready', status: 'True' }] };
  await api.create(Node, { metadata: { name: 'pinged', labels: { [LABELS.nodeRole]: 'master' } }, status });
  const labels = { app: ping.name, 'pod-template-generation': '1' };
  const spec = { nodeName: 'pinged', containers: [{ name: 'ping', image: 'none' }] };
  await api.create(Pod, { metadata: { ...ping, labels }, spec });
  const report = (status: object) => api.patch(Pod, ping, { merge: { status } }, { subresource: 'status' });
  const state = { terminated: { exitCode: 1, message: 'no nft' } };
  await report({ initContainerStatuses: [{ name: 'firewall', state }] });
  const message = 'The ping service does not run on the master pinged: it exited with code 1. no nft';
  expect(await pingProblems(api)).toMatchObject([{ code: 'ping-down', subject: 'pinged', message }]);
  await report(status);
  expect(await pingProblems(api)).toEqual([]);
  await install('1', { ping: true, nodeImage: 'node:other' });
  expect(await pingProblems(api)).toHaveLength(1);

  await install('1', { ping: false });
  await expect(api.get(DaemonSet, ping)).rejects.toMatchObject({ code: 404 });
  await api.delete(Pod, ping, { gracePeriodSeconds: 0 });
  await api.delete(Node, { name: 'pinged' });
});

test('an upgrade collects old bundles, but none that a pod mounts or the controller still names', async () => {
  const oldAgent = (await bundles()).find((name) => name.startsWith('agent-'))!;
  const spec = {
    containers: [{ name: 'agent', image: 'node' }],
    volumes: [{ name: 'bundle', configMap: { name: oldAgent } }],
  };
  await api.create(Pod, { metadata: { namespace: SYSTEM_NAMESPACE, name: 'old-agent' }, spec });
  await install('2');
  expect(await bundles()).toHaveLength(4);
  await install('3');
  expect(await bundles()).toHaveLength(5);
  expect(await bundles()).toContain(oldAgent);
});

describe('on a cluster whose DNS is as kubeadm made it', () => {
  const labels = { 'k8s-app': 'kube-dns' };
  const containers = [{ name: 'coredns', image: 'coredns:1', resources: { requests: { cpu: '100m' } } }];
  const READY = { conditions: [{ type: 'Ready', status: 'True' }] };
  const STATUS = { subresource: 'status' };
  const kubeadmReplicas = async () => (await api.get(Deployment, KUBEADM_DNS)).spec.replicas;
  const markedNodes = async () =>
    (await api.list(Node, { labelSelector: NO_ROOM })).items.map(({ metadata }) => metadata.name);
  const installAtOnce = () =>
    installAll(api, settings, { clock, withinMs: 1, readBundle: (program) => gzipSync(`${program}3`) });

  /** As the DaemonSet's controller and the kubelet would. */
  async function startResolver(nodeName: string, numberAvailable: number) {
    const { metadata, spec } = (await api.get(DaemonSet, RESOLVERS)).spec.template;
    const ref = { ...RESOLVERS, name: `dns-${nodeName}` };
    await api.create(Pod, { metadata: { ...metadata, ...ref }, spec: { ...spec, nodeName } });
    await api.patch(Pod, ref, { merge: { status: READY } }, STATUS);
    const status = { numberAvailable, numberReady: numberAvailable };
    await api.patch(DaemonSet, RESOLVERS, { merge: { status } }, STATUS);
  }

  beforeAll(async () => {
    const template = { metadata: { labels }, spec: { containers } };
    const spec = { replicas: 2, selector: { matchLabels: labels }, template };
    await api.create(Deployment, { metadata: KUBEADM_DNS, spec });
    await api.create(Service, { metadata: DNS_SERVICE, spec: { selector: labels, ports: [{ port: 53 }] } });
    const kubeconfig = formatKubeconfig('', { server: 'https://10.0.0.4:6443' });
    await api.create(ConfigMap, { metadata: CLUSTER_INFO, data: { kubeconfig } });
    for (const [name, pods, status] of [
      ['roomy', '250', READY],
      ['full', '3', READY],
      ['silent', '250', {}],
    ] as const) {
      const metadata = { name, labels: { [LABELS.nodeRole]: 'minion' } };
      await api.create(Node, { metadata, status: { ...status, allocatable: { pods } } });
    }
    await api.create(Pod, { metadata: { ...EXAMPLE, name: 'match' }, spec: { containers, nodeName: 'full' } });
  });

  test("kubeadm's pods stay until ours answer, and a full node is kept clear before any of ours exists", async () => {
    const before = api.writes.length;
    await expect(installAtOnce()).rejects.toThrow('no resolver is ready on 1 node, such as roomy');
    const written = api.writes.slice(before).map(({ path }) => path.split('/').at(-1));
    expect(written).toEqual(['full', DNS_SERVICE.name, RESOLVERS.name]);
    expect([await markedNodes(), await kubeadmReplicas()]).toEqual([['full'], 2]);

    await startResolver('roomy', 1);
    expect(await install('3')).toEqual(['deployments/coredns']);
    expect(await kubeadmReplicas()).toBe(0);
    expect(await install('3')).toEqual([]);
  });

  test('a resolver asks for no room that a match has, bears every taint, and needs no kube-proxy', async () => {
    const { metadata, spec } = (await api.get(DaemonSet, RESOLVERS)).spec.template;
    expect(metadata?.labels).toMatchObject(labels);
    expect(spec.containers[0]!.resources!.requests).toEqual({ memory: '1' });
    expect(spec).toMatchObject({ priorityClassName: 'system-node-critical', tolerations: [{ operator: 'Exists' }] });
    expect(spec.containers[0]!.env!.map(({ value }) => value)).toEqual(['10.0.0.4', '6443']);
    expect(JSON.stringify(spec.affinity)).toContain(NO_ROOM);
  });

  test("a resolver dials neither a node's own balancer nor one master of several", async () => {
    const dialled = async () =>
      (await api.get(DaemonSet, RESOLVERS)).spec.template.spec.containers[0]!.env?.map(({ value }) => value);
    const kubeconfig = formatKubeconfig('', { server: 'https://api.kube-up.internal:10251' });
    await api.replace(ConfigMap, { metadata: CLUSTER_INFO, data: { kubeconfig } });
    const [endpoints, ports] = [[{ addresses: ['10.0.0.5'] }], [{ port: 6443 }]];
    await api.apply(EndpointSlice, { metadata: API_ENDPOINTS, addressType: 'IPv4', endpoints, ports });
    await install('3', { masters: 3 });
    expect(await dialled()).toBeUndefined();
    await install('3');
    expect(await dialled()).toEqual(['10.0.0.5', '6443']);
    expect(await api.get(Deployment, CONTROLLER)).toHaveProperty('spec.strategy', { type: 'Recreate' });
    expect((await api.list(EndpointSlice, { namespace: SYSTEM_NAMESPACE })).items).toEqual([]);
  });

  test('a node that has room again gets its resolver, and keeps it when it fills', async () => {
    await api.delete(Pod, { ...EXAMPLE, name: 'match' }, { gracePeriodSeconds: 0 });
    await expect(installAtOnce()).rejects.toThrow('such as full');
    await startResolver('full', 2);
    expect([await install('3'), await markedNodes()]).toEqual([[], []]);
  });

  test('what `kubeadm upgrade` undoes is put back, and its new image is taken up', async () => {
    await api.patch(Service, DNS_SERVICE, { merge: { spec: { trafficDistribution: null } } });
    const template = { spec: { containers: [{ name: 'coredns', image: 'coredns:2' }] } };
    await api.patch(Deployment, KUBEADM_DNS, { strategic: { spec: { template } } });
    await install('3');
    expect(await api.get(Service, DNS_SERVICE)).toHaveProperty('spec.trafficDistribution', 'PreferSameNode');
    expect(await api.get(DaemonSet, RESOLVERS)).toHaveProperty('spec.template.spec.containers.0.image', 'coredns:2');
  });
});

test('an older release never downgrades, and refuses a change that it would have to drop', async () => {
  const merge = { metadata: { annotations: { [ANNOTATIONS.version]: '999.0.0' } } };
  await api.patch(Namespace, { name: SYSTEM_NAMESPACE }, { merge });
  expect(await install('older')).toEqual([]);
  await expect(install('older', { portRange: '1-2' })).rejects.toMatchObject({
    remedy: 'Run the same command with kube-up 999.0.0 or later.',
  });
});

test('a controller that does not come up is an error that says where it stands', async () => {
  await expect(waitUntilServing(api, { clock, withinMs: 1 })).rejects.toThrow('Last seen: its pod is not made yet');
});
