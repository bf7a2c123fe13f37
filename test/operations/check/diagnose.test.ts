import { expect, test } from 'vitest';
import { CommandHints } from '../../../src/cli/hints.js';
import { checkLines } from '../../../src/cli/views/check.js';
import { diagnose } from '../../../src/operations/check/diagnose.js';
import type { MinionSeen, Tried } from '../../../src/operations/check/observation.js';
import type { NetworkFault } from '../../../src/provision/index.js';

const names = { cluster: 'inside.test', outside: 'outside.test' };
const SILENT = 'ETIMEOUT';
const NO_DNS = { dns: { cluster: SILENT, outside: SILENT } };
const CLOSED = { dialled: { udp: SILENT, tcp: SILENT } };

interface World {
  /** One letter for each minion. The master is `m`. */
  minions?: string;
  /** Nodes whose pods get no packet from outside, or pairs of nodes such as `ab`. */
  cut?: string[];
  /** By minion, or for `all`. */
  saw?: Record<string, Partial<Tried>>;
  instead?: MinionSeen[];
  noMaster?: boolean;
  /** Null means no AWS credentials. */
  aws?: NetworkFault[] | null;
}

function diagnosisOf({ minions = 'abc', cut = [], saw = {}, instead = [], noMaster, aws = [] }: World) {
  const seen = [...minions].map((node, n): MinionSeen => {
    const peers = [minions[(n + 1) % minions.length]!, 'm']
      .filter((peer) => peer !== node)
      .map((peer) => {
        const result = [node, peer, node + peer].some((one) => cut.includes(one)) ? SILENT : 'ok';
        return { node: peer, udp: result, tcp: result };
      });
    const well = { dialled: { udp: 'ok', tcp: 'ok' }, dns: { cluster: 'ok', outside: 'ok' }, allocation: 'ok' };
    const endpoint = { address: '198.18.0.1', port: 7000 };
    return instead.find((one) => one.node === node) ?? { node, endpoint, peers, ...well, ...saw.all, ...saw[node] };
  });
  return diagnose({ minions: seen, master: noMaster ? undefined : 'm', names }, aws ?? undefined);
}

const route = (node: string): NetworkFault => ({
  code: 'route-missing',
  message: `No route for ${node}.`,
  breaks: 'pods',
  nodes: [node],
});
const rule = (breaks: NetworkFault['breaks']): NetworkFault => ({
  code: 'rule-missing',
  message: `No ${breaks} rule.`,
  breaks,
  nodes: [...'abc'],
});

test.each<World & { rule: string; causes: string[]; says?: RegExp }>([
  { rule: 'a sound cluster has no cause', causes: [] },
  { rule: 'drift that breaks nothing is for status', aws: [rule('tcp'), route('a')], causes: [] },

  {
    rule: 'a deleted route blames its own node',
    cut: ['b'],
    aws: [route('b')],
    causes: ['route-missing b'],
    says: /No route for b/,
  },
  {
    rule: 'also among two minions',
    minions: 'ab',
    cut: ['b'],
    aws: null,
    causes: ['pods-unreachable b'],
    says: /missing route/,
  },
  { rule: 'also on a lone minion', minions: 'a', cut: ['a'], aws: [route('a')], causes: ['route-missing a'] },
  {
    rule: 'where only AWS can tell it from the master',
    minions: 'a',
    cut: ['a'],
    aws: null,
    causes: ['pods-unreachable am'],
  },
  { rule: "the master's route is not the minions' fault", cut: ['m'], aws: [route('m')], causes: ['route-missing m'] },
  {
    rule: 'several routes are one cause',
    cut: ['a', 'b'],
    aws: [route('a'), route('b')],
    causes: ['route-missing ab'],
  },
  {
    rule: 'a route does not explain another node',
    cut: ['a', 'b'],
    aws: [route('a')],
    causes: ['route-missing a', 'pods-unreachable b'],
    says: /AWS has the routes/,
  },
  { rule: 'a missing rule cuts all off', cut: [...'abc'], aws: [rule('pods')], causes: ['rule-missing abc'] },
  { rule: 'one pair can fail alone', cut: ['ab'], causes: ['pods-unreachable ab'], says: /from a to b/ },
  {
    rule: 'DNS that a deleted route silences is no second cause',
    cut: ['b'],
    saw: { b: NO_DNS },
    aws: [route('b')],
    causes: ['route-missing b'],
  },
  {
    rule: "nor when the resolvers are behind the master's",
    cut: ['m'],
    saw: { all: NO_DNS },
    aws: [route('m')],
    causes: ['route-missing m'],
  },
  {
    rule: 'but a resolver that answers wrongly is',
    cut: ['b'],
    saw: { b: { dns: { cluster: 'ESERVFAIL', outside: 'ok' } } },
    aws: [route('b')],
    causes: ['route-missing b', 'dns-cluster-failing b'],
  },
  {
    rule: 'and so is silence elsewhere',
    cut: ['b'],
    saw: { all: NO_DNS },
    aws: [route('b')],
    causes: ['route-missing b', 'dns-unreachable ac'],
  },

  {
    rule: 'a closed port with its rule gone',
    saw: { all: CLOSED },
    aws: [rule('udp'), rule('tcp')],
    causes: ['rule-missing abc'],
    says: /over UDP or TCP .* No udp rule\. No tcp rule/,
  },
  {
    rule: 'one protocol alone',
    saw: { all: { dialled: { udp: SILENT, tcp: 'ok' } } },
    aws: [rule('udp')],
    causes: ['rule-missing abc'],
    says: /over UDP \(no answer\)/,
  },
  {
    rule: 'whose rule does not explain the other',
    saw: { all: CLOSED },
    aws: [rule('udp')],
    causes: ['rule-missing abc', 'port-unreachable abc'],
  },
  {
    rule: 'with the rule there, it may be your firewall',
    saw: { all: CLOSED },
    causes: ['port-unreachable abc'],
    says: /allows it.*your own firewall/,
  },
  {
    rule: 'without AWS, it is either',
    saw: { all: CLOSED },
    aws: null,
    causes: ['port-unreachable abc'],
    says: /Either.*security group.*your own firewall/,
  },
  {
    rule: 'unless other minions answer',
    saw: { b: CLOSED },
    aws: null,
    causes: ['port-unreachable b'],
    says: /Other minions answer/,
  },
  { rule: 'an address that was not dialled', saw: { a: { dialled: undefined } }, causes: ['address-wrong a'] },
  {
    rule: 'a closed port hides no other link',
    saw: { all: { ...CLOSED, ...NO_DNS } },
    causes: ['port-unreachable abc', 'dns-unreachable abc'],
  },

  {
    rule: 'no resolver is one cause for both names',
    saw: { a: { dns: { cluster: 'ECONNREFUSED', outside: 'ECONNREFUSED' } } },
    causes: ['dns-unreachable a'],
  },
  {
    rule: 'outside names alone',
    saw: { all: { dns: { cluster: 'ok', outside: SILENT } } },
    causes: ['dns-outside-failing abc'],
    says: /outside\.test/,
  },
  {
    rule: 'a refused allocation',
    saw: { c: { allocation: 'Refused.' } },
    causes: ['allocation-failed c'],
    says: /Refused/,
  },
  {
    rule: 'a game that died is no fault of the network',
    cut: ['b'],
    instead: [{ node: 'b', failed: 'report', why: 'OOM.' }],
    causes: ['game-silent b'],
    says: /OOM/,
  },
  { rule: 'nor is a minion that left', cut: ['b'], instead: [{ node: 'b', skipped: 'it left' }], causes: [] },
  { rule: "nor a master's pod that ended", cut: ['m'], noMaster: true, causes: [] },
  {
    rule: 'many minions make a short message',
    minions: 'abcdefgh',
    saw: { all: NO_DNS },
    causes: ['dns-unreachable abcdefgh'],
    says: /a, b, c and 5 more/,
  },
])('$rule', ({ causes, says = /^/, ...world }) => {
  const { ok, broken } = diagnosisOf(world);
  expect(broken.map(({ code, nodes }) => `${code} ${nodes.toSorted().join('')}`)).toEqual(causes);
  expect(broken.map(({ message }) => message).join(' ')).toMatch(says);
  expect(ok).toBe(causes.length === 0);
});

const printed = (world: World) =>
  checkLines({ paint: (_, text) => text, hints: new CommandHints('kube-up', ['--local']) }, diagnosisOf(world)).join(
    '\n',
  );

test('the table blames only the minion that is cut off, and a skipped one gets a line', () => {
  const instead = [{ node: 'c', skipped: 'it is cordoned' }];
  expect(printed({ cut: ['b'], saw: { b: NO_DNS }, aws: [route('b')], instead }))
    .toBe(`MINION  ADDRESS          GAME  UDP  TCP  PODS    DNS  ALLOCATION
a       198.18.0.1:7000  ok    ok   ok   ok      ok   ok
b       198.18.0.1:7000  ok    ok   ok   BROKEN  -    ok

c was not checked: it is cordoned.

1 problem:
- Pods on b cannot reach pods on other nodes over UDP or TCP. No route for b.
  Run \`kube-up up --local\`, which repairs it.

The check failed: 1 of 3 minions passed.`);
});

test.each<World>([{ minions: '' }, { minions: 'a', instead: [{ node: 'a', skipped: 'it is full' }] }])(
  'checking nothing is no success: %j',
  (world) => {
    expect(diagnosisOf(world).ok).toBe(false);
    expect(printed(world)).toContain('Nothing was checked');
  },
);

test('a lone game with no peer does not claim that pod traffic works', () => {
  expect(diagnosisOf({ minions: 'a', noMaster: true }).minions[0]!.links.pods).toBeNull();
  expect(printed({ minions: 'a', noMaster: true })).toContain('Pod traffic was not tried');
});

test("a game's last words cannot steer the terminal", () => {
  expect(printed({ instead: [{ node: 'a', failed: 'start', why: '\x1b[2Jgone' }] })).toContain(
    'No game starts on a. [2Jgone',
  );
});
