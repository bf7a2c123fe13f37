import { expect, test } from 'vitest';
import { freePorts } from '../../src/reports/ports.js';
import { aNode } from '../support/servers.js';

test('a reserved port is not counted as free', () => {
  expect(freePorts(aNode('a'), [], { min: 1, max: 4 }, [{ min: 2, max: 2 }])).toBe(3);
});
