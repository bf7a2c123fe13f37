import { expect, onTestFinished, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { LocalCluster } from '../support/local-cluster.js';
import { useLocalStack } from '../support/localstack.js';

const { endpoint, ec2, snapshot } = useLocalStack();

async function everLaunched() {
  const { Reservations = [] } = await ec2().describeInstances();
  return Reservations.flatMap(({ Instances = [] }) => Instances.map(({ InstanceId }) => InstanceId)).sort();
}

test('a local cluster on LocalStack, killed as its machines launch, is finished by the next `up`', async () => {
  const before = await snapshot();
  const cluster = new LocalCluster(`resume-${process.pid}`);
  onTestFinished(() => cluster.down());
  const flags = ['--minions', '1', '--endpoint', endpoint()];

  const first = cluster.start(['up', '--yes', ...flags]);
  await expect.poll(everLaunched, { timeout: 4 * MINUTE, interval: 500 }).toHaveLength(2);
  first.kill('SIGKILL');
  expect((await first).signal).toBe('SIGKILL');

  await cluster.up(flags);
  const { nodes, problems } = cluster.report;
  expect(problems).toEqual([]);
  expect(nodes.map(({ role, ready }) => `${role} ${ready}`)).toEqual(['master true', 'minion true']);
  expect(await everLaunched()).toEqual(nodes.map(({ id }) => id).sort());

  await cluster.run(['down', '--yes']);
  expect(await snapshot()).toEqual(before);
});
