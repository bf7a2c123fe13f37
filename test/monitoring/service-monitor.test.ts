import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { manifestsIn, objectsForCluster } from '../../src/install/objects.js';
import { type Deployment, type LabelSelector, matchesSelector, type Service } from '../../src/resources/core/index.js';

const [monitor] = manifestsIn('monitoring/service-monitor.yaml') as unknown as [
  { spec: { selector: LabelSelector; endpoints: [{ port: string }] } },
];
const scaler = { name: 'a', region: 'us-east-1', folder: '/a', joinKey: 'key', clusterCaCert: undefined };

test.each([1, 3])('with %i masters, the ServiceMonitor leads to the metrics of each program once', (masters) => {
  const settings = { portRange: '7000-8000', portRanges: {}, reservedPorts: [], nodeImage: 'node', masters, scaler };
  const objects = objectsForCluster(settings, () => gzipSync('bundle'));
  const pods = (objects.filter(({ kind }) => kind === 'Deployment') as Deployment[]).map(
    ({ spec }) => spec.template.metadata!,
  );
  const targets = (objects.filter(({ kind }) => kind === 'Service') as Service[])
    .filter(({ metadata }) => matchesSelector(monitor.spec.selector, metadata.labels))
    .map(({ spec }) => [spec.selector, spec.ports?.find(({ name }) => name === monitor.spec.endpoints[0].port)?.port]);
  expect(pods).toHaveLength(2);
  expect(targets).toEqual(pods.map(({ labels, annotations }) => [labels, Number(annotations!['prometheus.io/port'])]));
});
