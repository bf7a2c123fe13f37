import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cidrContains, cidrsOverlap, formatCidr, parseCidr } from '../../../src/base/cidr.js';
import { type GivenSettings, type Ranges, resolveSettings } from '../../../src/config/index.js';
import { chooseRanges } from '../../../src/provision/network/free-ranges.js';
import { rangesTagOf } from '../../../src/provision/survey/borrowed-vpc.js';

interface Sketch {
  blocks?: string[];
  subnets?: string[];
  routes?: string[];
  /** Another cluster, which has only its first subnet so far. */
  sibling?: Ranges;
  given?: GivenSettings;
  former?: Partial<Ranges>;
}

function choose({ blocks = ['10.0.0.0/16'], subnets = [], routes = [], sibling, given = {}, former = {} }: Sketch) {
  const [id, tags] = ['vpc-12345678', {}];
  const subnet = (cidr: string, n: number) => ({
    id: `subnet-${n}`,
    tags,
    vpcId: id,
    zone: 'a',
    cidr,
    freeAddresses: 0,
  });
  const route = (destination: string, gatewayId?: string) => ({
    ...{ destination, gatewayId, instanceId: undefined, blackhole: false },
    otherNetwork: gatewayId ? undefined : 'tgw-1',
  });
  const all = [...blocks.map((block) => route(block, 'local')), ...routes.map((to) => route(to))];
  const siblings = sibling
    ? [
        {
          ...subnet(sibling.nodeCidr.replace('/21', '/22'), 9),
          tags: { ...rangesTagOf(sibling), 'kube-up.dev/cluster': 'eu' },
        },
      ]
    : [];
  const vpc = {
    id,
    details: { id, tags, blocks, owner: '', dhcpOptionsId: undefined, isDedicated: false, blocksPublicAccess: false },
    gateway: undefined,
    subnets: [...subnets.map(subnet), ...siblings],
    routeTables: [{ id: 'rtb-1', tags, vpcId: id, main: true, associations: [], routes: all }],
  };
  return chooseRanges({ vpc, settings: resolveSettings({ vpc: id, ...given }), given, former });
}

const FIRST = {
  vpcCidr: '10.0.0.0/16',
  nodeCidr: '10.0.248.0/21',
  podCidr: '10.128.0.0/13',
  serviceCidr: '10.96.0.0/16',
};
const PRIVATE = ['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16'];

test.each<Sketch & { rule: string; gets: Partial<Ranges> }>([
  { rule: 'an empty VPC gives its last /21, and the default ranges', gets: FIRST },
  { rule: 'a subnet is passed over', subnets: ['10.0.250.0/28'], gets: { nodeCidr: '10.0.240.0/21' } },
  {
    rule: 'a second block serves when the first is full',
    ...{ blocks: ['10.0.0.0/24', '10.128.0.0/16'], subnets: ['10.0.0.0/24'] },
    gets: { vpcCidr: '10.128.0.0/16', nodeCidr: '10.128.248.0/21', podCidr: '10.136.0.0/13' },
  },
  {
    rule: 'a small VPC keeps most of its room',
    blocks: ['10.0.0.0/22'],
    gets: { nodeCidr: '10.0.3.0/24', podCidr: '10.128.0.0/16' },
  },
  {
    rule: 'unless the cluster needs it',
    blocks: ['10.0.0.0/22'],
    given: { minions: 300 },
    gets: { nodeCidr: '10.0.2.0/23' },
  },
  {
    rule: 'each zone adds room, also before it has a name',
    blocks: ['10.0.0.0/26'],
    given: { minions: 40, zones: 3 },
    gets: { nodeCidr: '10.0.0.0/26' },
  },
  {
    rule: 'a given pod range limits the nodes',
    given: { podCidr: '10.200.0.0/16' },
    gets: { nodeCidr: '10.0.255.0/24' },
  },
  {
    rule: 'a peer keeps its addresses',
    routes: ['10.130.0.0/16', '10.96.8.0/24'],
    gets: { podCidr: '10.136.0.0/13', serviceCidr: '10.97.0.0/16' },
  },
  {
    rule: 'a route to all of 10/8 moves pods and Services, but takes nothing of the VPC',
    routes: ['10.0.0.0/8'],
    gets: { nodeCidr: FIRST.nodeCidr, podCidr: '100.64.0.0/13', serviceCidr: '100.72.0.0/16' },
  },
  { rule: 'a default route takes nothing, whole or in halves', routes: ['0.0.0.0/0', '0.0.0.0/1'], gets: FIRST },
  {
    rule: 'another cluster keeps its ranges before it has used them, apart from its Services',
    ...{ sibling: FIRST, given: { podCidr: '10.200.0.0/16' } },
    gets: { nodeCidr: '10.0.247.0/24', serviceCidr: FIRST.serviceCidr },
  },
  {
    rule: 'a range that was lost is chosen anew',
    sibling: FIRST,
    former: FIRST,
    gets: { nodeCidr: '10.0.240.0/21', podCidr: '10.136.0.0/13' },
  },
  {
    rule: 'one that is still free is kept',
    former: { nodeCidr: '10.0.8.0/24', podCidr: '10.8.0.0/13' },
    gets: { nodeCidr: '10.0.8.0/24', podCidr: '10.8.0.0/13' },
  },
  {
    rule: 'a given node range may lie where the default pods would',
    blocks: ['10.128.0.0/16'],
    given: { nodeCidr: '10.128.8.0/21' },
    gets: { podCidr: '10.136.0.0/13' },
  },
  {
    rule: 'vpcCidr picks the block',
    blocks: ['10.0.0.0/16', '10.1.0.0/16'],
    given: { vpcCidr: '10.1.0.0/16' },
    gets: { nodeCidr: '10.1.248.0/21' },
  },
])('$rule', ({ gets, ...sketch }) => {
  expect(choose(sketch)).toMatchObject({ ranges: gets, cautions: [] });
});

test.each<Sketch & { says: string }>([
  { subnets: ['10.0.0.0/16'], says: 'vpc-12345678 (10.0.0.0/16) has no room' },
  { blocks: ['10.0.0.0/25'], given: { minions: 200 }, says: 'suits 200 minions: the largest is 10.0.0.0/25' },
  { given: { nodeCidr: '10.1.0.0/21' }, says: 'lies outside vpc-12345678 (10.0.0.0/16)' },
  { given: { vpcCidr: '10.0.0.0/17' }, says: 'is not a block of vpc-12345678' },
  { given: { nodeCidr: '10.0.0.0/21' }, subnets: ['10.0.7.0/24'], says: 'overlaps the subnet subnet-0 (10.0.7.0/24)' },
  { given: { nodeCidr: '10.0.0.0/21' }, routes: ['10.0.7.0/24'], says: 'overlaps a route of rtb-1' },
  { given: { nodeCidr: '10.0.254.0/24' }, sibling: FIRST, says: 'overlaps the nodeCidr of the cluster "eu"' },
  { given: { podCidr: '10.128.0.0/13' }, sibling: FIRST, says: 'overlaps the podCidr of the cluster "eu"' },
  { given: { podCidr: '10.128.0.0/13' }, routes: ['10.130.0.0/16'], says: 'overlaps a route of rtb-1 through tgw-1' },
  { given: { serviceCidr: '10.96.0.0/16' }, routes: ['10.96.0.0/16'], says: 'serviceCidr (10.96.0.0/16) overlaps' },
  {
    given: { serviceCidr: '10.1.0.0/24' },
    blocks: ['10.0.0.0/16', '10.1.0.0/16'],
    says: 'overlaps a block of vpc-12345678',
  },
  { routes: PRIVATE, says: 'leave no /13 for podCidr' },
])('refused: $says', ({ says, ...sketch }) => {
  expect(() => choose(sketch)).toThrow(says);
});

test('a range that is given may lie inside a wider route, with a caution', () => {
  const { cautions } = choose({ routes: PRIVATE, given: { podCidr: '100.64.0.0/13', serviceCidr: '100.72.0.0/16' } });
  expect(cautions).toEqual(
    Array(2).fill(expect.stringContaining('inside a route of rtb-1 through tgw-1 (100.64.0.0/10)')),
  );
});

test('whatever the VPC holds, the chosen ranges are valid settings and overlap none of it', () => {
  const within = (base: string, bits: number, prefixes: [number, number]) =>
    fc
      .tuple(fc.nat(2 ** bits - 1), fc.integer({ min: prefixes[0], max: prefixes[1] }))
      .map(([n, prefix]) => formatCidr(parseCidr(formatCidr({ first: parseCidr(base).first + n, prefix }))));
  const sketches = fc.record({
    // Too few to fill the VPC.
    subnets: fc.array(within('10.0.0.0/16', 16, [20, 28]), { maxLength: 10 }),
    routes: fc.array(within('10.64.0.0/10', 23, [10, 24])),
  });
  fc.assert(
    fc.property(sketches, fc.nat(200), (sketch, minions) => {
      const { ranges } = choose({ ...sketch, given: { minions } });
      resolveSettings({ ...ranges, minions });
      expect(cidrContains(parseCidr('10.0.0.0/16'), parseCidr(ranges.nodeCidr))).toBe(true);
      for (const ours of [ranges.nodeCidr, ranges.podCidr, ranges.serviceCidr].map(parseCidr)) {
        expect([...sketch.subnets, ...sketch.routes].filter((one) => cidrsOverlap(parseCidr(one), ours))).toEqual([]);
      }
    }),
    { seed: 1, numRuns: 30 },
  );
});
