import { expect, onTestFinished, test } from 'vitest';
import { MINUTE, systemClock } from '../../src/base/clock.js';
import { applyExample, EXAMPLE, waitUntilServing } from '../../src/install/index.js';
import { Fleet } from '../../src/resources/index.js';
import { startApiServer } from '../support/api-server.js';
import { newUser } from '../support/cli.js';

test('controller --install serves a bare API server with the given ports, until it is told to stop', async () => {
  const { admin, kubeconfig, close } = await startApiServer();
  onTestFinished(close);
  const running = (await newUser()).run(
    `controller --kubeconfig ${kubeconfig} --install --port-ranges voice=9000-9001`,
  );
  onTestFinished(() => void running.kill('SIGKILL'));
  const waiting = { clock: systemClock, withinMs: 2 * MINUTE };
  await waitUntilServing(admin, waiting);

  await applyExample(admin, { nodeImage: 'game' }, waiting);
  await expect.poll(async () => (await admin.get(Fleet, EXAMPLE)).status?.replicas).toBe(2);
  const ports = [{ containerPort: 7654, range: 'video' }];
  await expect(admin.patch(Fleet, EXAMPLE, { merge: { spec: { template: { spec: { ports } } } } })).rejects.toThrow(
    'voice',
  );

  running.kill('SIGTERM');
  expect(await running).toMatchObject({ exitCode: 0, stdout: '' });
});
