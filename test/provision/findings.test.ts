import { expect, test } from 'vitest';
import { reviewMachines } from '../../src/provision/minions/findings.js';
import { seen, settingsWith } from '../machines/seen.js';

test.each([
  ['MemoryPressure', 'memory requests'],
  ['DiskPressure', 'larger disk'],
  ['PIDPressure', 'leaks processes'],
])('status names a minion with %s', (type, remedy) => {
  const machines = seen({ id: 'a' }, { id: 'b' });
  machines.cluster!.nodes.get('b')!.status!.conditions!.push({ type, status: 'True' });
  expect([...reviewMachines({ machines, wanted: { settings: settingsWith() } })]).toMatchObject([
    {
      code: 'node-under-pressure',
      subject: 'b',
      message: expect.stringContaining(type),
      remedy: expect.stringContaining(remedy),
      tolerated: true,
    },
  ]);
});
