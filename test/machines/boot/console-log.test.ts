import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bootFailureIn, clusterCaIn } from '../../../src/machines/boot/console-log.js';
import { jumbleOf, seeded } from '../../support/properties.js';
import { authority } from './boots.js';

const CA_LINE = `kube-up: cluster-ca ${Buffer.from(authority.cert).toString('base64')}`;
const noise = jumbleOf(['[ 41.2] ', 'cloud-init[700]: ', 'kube-up: ', 'cluster-ca ', 'AAAA', '\x1b[0m', '\r\n', '\0']);
const ending = fc.constantFrom('\n', '\r\n');

test('the CA is found if one of its lines is whole, and a line that the kernel wrote across never gives another', () => {
  const cut = fc.nat(CA_LINE.length - 8).map((at) => `${CA_LINE.slice(0, at)}[ 42.0] audit\n${CA_LINE.slice(at)}`);
  const lines = fc.array(fc.tuple(noise, fc.oneof(cut, cut, fc.constant(CA_LINE)), ending), { maxLength: 4 });
  const property = fc.property(lines, (given) => {
    const log = given.map(([before, line, end]) => `${before} ${line}${end}`).join('');
    expect(clusterCaIn(log)).toBe(given.some(([, line]) => line === CA_LINE) ? authority.cert : undefined);
  });
  fc.assert(property, seeded());
});

test("a failed boot's reason is the rest of its line, and no other text is taken for one", () => {
  const property = fc.property(noise, fc.string(), ending, noise, (before, reason, end, after) => {
    expect(bootFailureIn(`${before}kube-up: boot failed: ${reason}${end}${after}`)).toBe(reason);
    expect(bootFailureIn(before + after)).toBeUndefined();
  });
  fc.assert(property, seeded());
});
