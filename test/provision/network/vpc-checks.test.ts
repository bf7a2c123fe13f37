import { expect, test } from 'vitest';
import type { AclRule } from '../../../src/aws/index.js';
import { resolveSettings } from '../../../src/config/index.js';
import { checkAcl } from '../../../src/provision/network/acl.js';
import { cautionsOnGroups, checkDns, requireUsable } from '../../../src/provision/network/vpc-checks.js';

const id = 'vpc-1';
const details = {
  ...{ id, tags: {}, owner: '111', blocks: ['10.0.0.0/16'], dhcpOptionsId: 'dopt-1' },
  ...{ isDedicated: false, blocksPublicAccess: false },
};

test('a VPC that another account shares is refused', () => {
  const vpc = { id, details, gateway: { id: 'igw-1', tags: {}, vpcId: id }, subnets: [], routeTables: [] };
  const place = { name: 'eu', region: 'eu-west-1', account: '222', endpoint: null, target: 'aws' } as const;
  expect(() => requireUsable(vpc, place)).toThrow('vpc-1 is shared by the account 111');
});

test("DNS: AWS's resolver must be on if it is the only one, and a studio's own gets a caution", () => {
  expect(checkDns(details, true, ['AmazonProvidedDNS'])).toEqual([]);
  expect(() => checkDns(details, false, ['AmazonProvidedDNS'])).toThrow('vpc-1 has DNS support off');
  expect(checkDns(details, false, ['10.0.0.53'])).toEqual([expect.stringMatching(/dopt-1.* 10\.0\.0\.53 .*too\.$/)]);
  expect(() => checkDns(details, true, ['10.9.0.53'])).toThrow('would have no way there');
  expect(() => checkDns(details, false, ['AmazonProvidedDNS', '10.9.0.53'])).toThrow('would have no way there');
  for (const other of ['AmazonProvidedDNS', '192.0.2.53'])
    expect(checkDns(details, true, ['10.9.0.53', other])).toHaveLength(1);
});

test("the studio's rules that will let games in are named, the narrowest first", () => {
  const group = (name: string, cidr: string, tags = {}) => ({
    ...{ id: `sg-${name}`, name, tags, vpcId: id, references: [] },
    rules: [{ protocol: 'tcp', from: 5432, to: 5432, cidr, description: '' }],
  });
  const others = [group('apart', '10.0.0.0/24'), group('eu', '0.0.0.0/0', { 'kube-up.dev/cluster': 'eu' })];
  expect(cautionsOnGroups(others, '10.0.248.0/21')).toEqual([]);
  expect(cautionsOnGroups([group('web', '0.0.0.0/0'), group('db', '10.0.0.0/16')], '10.0.248.0/21')).toEqual([
    expect.stringContaining('sg-db (db: tcp 5432 from 10.0.0.0/16), sg-web (web: tcp 5432 from 0.0.0.0/0).'),
  ]);
});

const rule = (changes: Partial<AclRule>): AclRule => ({
  ...{ egress: false, allows: true, protocol: '-1', from: 0, to: 65_535, cidr: '0.0.0.0/0' },
  ...changes,
});
const OPEN = [rule({}), rule({ egress: true })];
const deny = (changes: Partial<AclRule>) => [rule({ allows: false, ...changes }), ...OPEN];
const check = (rules: AclRule[]) => checkAcl({ id: 'acl-1', rules }, id, resolveSettings({}));

test.each([
  { rule: "AWS's own passes", rules: OPEN },
  { rule: 'so does one that closes SSH', rules: deny({ protocol: '6', from: 22, to: 22 }) },
  { rule: 'or bans one host', rules: deny({ cidr: '192.0.2.7/32' }) },
  { rule: 'the first rule that matches decides', rules: [...OPEN, rule({ allows: false })] },
  { rule: 'game ports', rules: deny({ protocol: '17', from: 7500, to: 9000 }), blocks: 'udp 7000-8000 from players' },
  {
    rule: 'replies',
    rules: deny({ egress: true, protocol: '17', from: 65_000 }),
    blocks: 'udp 7000-8000 from players',
  },
  { rule: 'pods', rules: deny({ protocol: '6', cidr: '10.128.0.0/9' }), blocks: 'tcp between zones in 10.128.0.0/13' },
])('ACL: $rule', ({ rules, blocks }) => {
  expect(check(rules)).toEqual(blocks ? [expect.stringMatching(`acl-1.*: ${blocks}\\.$`)] : []);
});

test.each([[[]], [[rule({})]], [[rule({ egress: true })]]])('an ACL that lets no machine boot is refused', (rules) => {
  expect(() => check(rules)).toThrow('acl-1, which blocks HTTPS');
});
