import { expect, test } from 'vitest';
import { gamePod } from '../../../src/controller/servers/game-pod.js';
import { aServer, POD_TEMPLATE } from '../../support/servers.js';

const podOf = (spec: object, name = 's') => gamePod(aServer(name, {}, {}, spec), () => []);
const withPod = (spec: object, metadata = {}) => ({ template: { metadata, spec: { ...POD_TEMPLATE.spec, ...spec } } });

test.each([
  { safe: 'Never', label: 'false', annotation: 'false' },
  { safe: 'OnUpgrade', label: 'true', annotation: 'false' },
  { safe: 'Always', label: 'true', annotation: 'true' },
])('eviction $safe', ({ safe, label, annotation }) => {
  expect(podOf({ eviction: { safe } }).metadata).toMatchObject({
    labels: { 'agones.dev/safe-to-evict': label },
    annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': annotation },
  });
});

test("the template's choices win, but for what the agent relies on", () => {
  const metadata = {
    labels: { 'agones.dev/role': 'mine' },
    annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true', 'kube-up.dev/sdk-ports': '1,2' },
  };
  const pod = podOf(
    withPod({ serviceAccountName: 'mine', priorityClassName: 'low', restartPolicy: 'Always' }, metadata),
    'a.b',
  );
  expect(pod.metadata).toMatchObject({
    labels: { 'agones.dev/role': 'gameserver', 'agones.dev/safe-to-evict': 'true' },
    annotations: { 'kube-up.dev/sdk-ports': '9357,9358' },
  });
  expect(pod.spec).toMatchObject({ priorityClassName: 'low', restartPolicy: 'Always', hostname: 'a-b' });
  expect(pod.spec).not.toHaveProperty('automountServiceAccountToken');
});

test('every container learns the ports, and only the named one opens them', () => {
  const env = [
    { name: 'AGONES_SDK_GRPC_PORT', value: '1' },
    { name: 'MAP', value: 'dust' },
  ];
  const { spec } = podOf({
    ...withPod({ initContainers: [{ name: 'voice', image: 'voice', restartPolicy: 'Always', env }] }),
    ports: [{ name: 'voice-chat', portPolicy: 'Static', containerPort: 80, hostPort: 9000, container: 'voice' }],
  });
  expect(spec.initContainers![0]!.env!.map(({ name, value }) => `${name}=${value}`)).toEqual([
    'AGONES_SDK_GRPC_PORT=9357',
    'AGONES_SDK_HTTP_PORT=9358',
    'KUBE_UP_PORT=9000',
    'KUBE_UP_PORT_VOICE_CHAT=9000',
    'MAP=dust',
  ]);
  expect([spec.initContainers![0]!.ports!.length, spec.containers[0]!.ports!.length]).toEqual([1, 0]);
});

test('Packed prefers the company of other games, and Distributed adds nothing', () => {
  expect(podOf({}).spec.affinity?.podAffinity?.preferredDuringSchedulingIgnoredDuringExecution).toMatchObject([
    { weight: 100 },
  ]);
  expect(podOf({ scheduling: 'Distributed' }).spec.affinity).toBeUndefined();
});
