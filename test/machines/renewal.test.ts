import { describe, expect, test } from 'vitest';
import type { GivenSettings } from '../../src/config/index.js';
import {
  BOOT_VERSIONS,
  comparingWith,
  inputsTag,
  kubernetesOf,
  planMachines,
  type Renewal,
  renewalOf,
  type StoredInputs,
  type Wanted,
  withKubernetes,
} from '../../src/machines/index.js';
import { outdatedMasters } from '../../src/provision/renewal/plan.js';
import type { GameServer } from '../../src/resources/index.js';
import { minion, seen, server, settingsWith, type Sketch } from './seen.js';

const stored = (given: GivenSettings = {}, more: Partial<StoredInputs> = {}): StoredInputs => ({
  settings: settingsWith({ instanceType: ['c6i.large'], ...given }),
  versions: BOOT_VERSIONS,
  images: { amd64: 'ami-1' },
  ...more,
});

function launchedFrom(inputs: StoredInputs, sketch: Sketch = { id: 'a' }, image = 'ami-1') {
  const launched = minion(sketch);
  const group = launched.tags['kube-up.dev/role'] === 'minion' ? inputs.settings.groups[0] : undefined;
  const type = group?.instanceTypes[0] ?? inputs.settings.masterType;
  return { ...launched, tags: { ...launched.tags, ...inputsTag(inputs, group, { type, image: { id: image } }) } };
}

describe('what makes a machine outdated', () => {
  test.each([
    { rule: 'nothing', now: stored(), says: [] },
    { rule: 'not a label, a size or a tag', now: stored({ minions: 9, tags: { a: 'b' } }), says: [] },
    { rule: 'not another type beside its own', now: stored({ instanceType: ['m6i.large', 'c6i.large'] }), says: [] },
    { rule: 'the type', now: stored({ instanceType: ['m6i.large'] }), says: ['c6i.large, not m6i.large'] },
    { rule: 'the pin', now: stored({}, { images: { amd64: 'ami-2' } }), says: ['image ami-1, not ami-2'] },
    { rule: "the user's own image", now: stored({ image: 'ami-00000003' }), says: ['image ami-1, not ami-00000003'] },
    { rule: 'the disk', now: stored({ diskGb: 77 }), says: [expect.stringMatching(/^a disk of \d+ GB, not 77$/)] },
    { rule: 'spot', now: stored({ spot: true }), says: ['on-demand, not spot'] },
    { rule: 'what the kubelet keeps back', now: stored({ reservedCpu: '1' }), says: ['another boot script'] },
    {
      rule: "the masters' addresses",
      now: stored({}, { masterAddresses: ['10.0.0.4', '10.0.0.9'] }),
      says: ['another boot script'],
    },
    { rule: 'not a balancer for one master', now: stored({}, { masterAddresses: ['10.0.0.4'] }), says: [] },
    { rule: 'the key', now: stored({ sshKey: 'k' }), says: ['another SSH key or instance profile'] },
    {
      rule: 'Kubernetes, and that alone',
      now: stored({}, { versions: { ...BOOT_VERSIONS, kubernetes: 'v1.35.0' } }),
      says: [`Kubernetes ${BOOT_VERSIONS.kubernetes}, not v1.35.0`],
    },
  ])('$rule', ({ now, says }) => {
    expect(comparingWith(now)(launchedFrom(stored()))).toEqual(says);
  });

  test('one with no tag is, and one whose image stood in for a withdrawn pin is not', () => {
    const machines = [minion({ id: 'a' }), launchedFrom(stored(), { id: 'b' }, 'ami-newest')];
    expect(machines.map(comparingWith(stored()))).toEqual([['launched by an earlier release'], []]);
  });

  test('a master that was upgraded in place is not, whichever of its tags a search shows', () => {
    const master = launchedFrom(stored(), { id: 'm', tags: { 'kube-up.dev/role': 'master' } });
    const differencesOf = comparingWith(stored({}, { versions: { ...BOOT_VERSIONS, kubernetes: 'v1.35.0' } }));
    const retagged = { ...master, tags: { ...master.tags, ...withKubernetes(master, 'v1.35.0') } };
    expect([kubernetesOf(retagged), differencesOf(retagged), differencesOf(master)]).toEqual(['v1.35.0', [], []]);
  });

  test('a master is renewed for its image, and never for a version that a late search still shows', () => {
    const master = launchedFrom(stored(), { id: 'm', tags: { 'kube-up.dev/role': 'master' } });
    const versions = { ...BOOT_VERSIONS, kubernetes: 'v1.35.0' };
    expect(outdatedMasters([master], stored({}, { versions }))).toEqual([]);
    expect(outdatedMasters([master], stored({}, { versions, images: { amd64: 'ami-2' } }))).toEqual([master]);

    const untagged = minion({ id: 'm', tags: { 'kube-up.dev/role': 'master' } });
    const late = { ...untagged, tags: { ...untagged.tags, 'kube-up.dev/slot': '0' } };
    expect(outdatedMasters([untagged, late], stored())).toEqual([untagged]);
  });
});

test('a renewal takes the named minions and those that were outdated when it began, and so it ends', () => {
  const at = (id: string, time: number, inputs = stored()) => launchedFrom(inputs, { id, clientToken: `${time}.x` });
  const old = stored({ diskGb: 77 });
  const minions = [at('outdated', 1, old), at('current', 1), at('named', 1), at('outdated-since', 11, old)];
  const renewal = { since: 10, before: 10, nodes: ['named'], percent: 25 };
  expect([...renewalOf(minions, stored(), renewal).due]).toEqual(['outdated', 'named']);
  expect([...renewalOf(minions, stored(), { ...renewal, group: 'other' }).due]).toEqual(['named']);
});

interface Case {
  rule: string;
  /** An id that starts with `o` is due, and one that starts with `n` is fresh. */
  have: (Sketch & { holds?: GameServer[] })[];
  size: number;
  renewal?: Partial<Renewal>;
  wanted?: Partial<Wanted>;
  plan: string;
}

const proven = (id: string) => ({ id, annotations: { 'kube-up.dev/hosted-game': 'then' } });
const olds = (count: number) => Array.from({ length: count }, (_, n) => ({ id: `o${n + 1}` }));
const leaving = (id: string, ...states: string[]) => ({
  id,
  draining: 'outdated',
  holds: states.map((state) => server(state, id)),
});
const trial = (state: string) => {
  const game = server(state, 'n1', {}, 'Node');
  return { ...game, metadata: { name: 'trial-n1', namespace: 'kube-up-system' } };
};

test.each<Case>([
  { rule: 'launches before it drains', have: olds(2), size: 2, plan: 'launch 1' },
  { rule: 'a share at a time', have: olds(8), size: 8, renewal: { percent: 50 }, plan: 'launch 4' },
  {
    rule: 'and no more than are due',
    have: [...olds(1), { id: 'x' }],
    size: 2,
    renewal: { percent: 100 },
    plan: 'launch 1',
  },
  {
    rule: 'nothing drains for one that boots',
    have: [...olds(1), { id: 'n1', lacks: 'node' }],
    size: 1,
    plan: 'approve n1',
  },
  { rule: 'nor for one that has hosted no game', have: [...olds(1), { id: 'n1' }], size: 1, plan: 'start trial n1' },
  {
    rule: 'a Ready trial game passes it',
    have: [...olds(1), { id: 'n1', holds: [trial('Ready')] }],
    size: 1,
    plan: 'pass trial n1',
  },
  { rule: "so does a fleet's match", have: [...olds(1), { id: 'n1', matches: 1 }], size: 1, plan: 'pass trial n1' },
  {
    rule: 'a dead trial game is not started again',
    have: [...olds(1), { id: 'n1', holds: [trial('Unhealthy')] }],
    size: 1,
    plan: 'wait n1',
  },
  { rule: 'then one old minion drains', have: [...olds(2), proven('n1')], size: 2, plan: 'drain o1 outdated' },
  {
    rule: 'not if the new one has fallen silent',
    have: [...olds(1), { ...proven('n1'), notReady: true }],
    size: 1,
    wanted: { excusesSilence: true },
    plan: 'wait n1',
  },
  {
    rule: 'one proof lets one go, though two are launched',
    have: [...olds(2), { id: 'n1' }, proven('n2')],
    size: 2,
    renewal: { percent: 100 },
    plan: 'drain o1 outdated, start trial n1',
  },
  {
    rule: 'the next waits while Ready servers move',
    have: [leaving('o1', 'Ready'), { id: 'o2' }, proven('n1'), proven('n2')],
    size: 2,
    plan: 'wait o1',
  },
  {
    rule: 'but not for a long match',
    have: [leaving('o1', 'Allocated'), { id: 'o2' }, proven('n1'), proven('n2')],
    size: 2,
    plan: 'wait o1, drain o2 outdated',
  },
  { rule: 'an empty one is removed', have: [leaving('o1'), proven('n1')], size: 1, plan: 'remove o1' },
  {
    rule: 'force ends a match',
    have: [leaving('o1', 'Allocated'), proven('n1')],
    size: 1,
    renewal: { forced: new Set(['o1']) },
    plan: 'remove o1',
  },
  {
    rule: 'but not before there is a stand-in',
    have: [{ id: 'o1', matches: 1 }],
    size: 1,
    renewal: { forced: new Set(['o1']) },
    plan: 'launch 1',
  },
  {
    rule: 'and not on a minion that drains for another reason',
    have: [{ id: 'x', draining: 'broken', matches: 1 }, { id: 'y' }],
    size: 1,
    renewal: { forced: new Set(['o1']) },
    plan: 'wait x',
  },
  {
    rule: 'nor before the cordon',
    have: [{ id: 'o1', matches: 1 }, proven('n1')],
    size: 1,
    renewal: { forced: new Set(['o1']) },
    plan: 'drain o1 outdated',
  },
  {
    rule: 'nor while Ready servers move',
    have: [leaving('o1', 'Allocated', 'Ready'), proven('n1')],
    size: 1,
    renewal: { forced: new Set(['o1']) },
    plan: 'wait o1',
  },
  {
    rule: "nor on another command's minion",
    have: [leaving('o2', 'Allocated'), proven('n1')],
    size: 1,
    renewal: { forced: new Set(['o1']) },
    plan: 'wait o2',
  },
  {
    rule: 'force also ends one that a shrink had begun to drain',
    have: [{ id: 'o1', draining: 'shrink', matches: 1 }, { id: 'x' }],
    size: 1,
    renewal: { forced: new Set(['o1']) },
    plan: 'remove o1',
  },
  {
    rule: 'an old one that a shrink left draining goes once it is empty, and any other is left to that shrink',
    have: [
      { id: 'o1', draining: 'shrink' },
      { id: 'o2', draining: 'shrink', matches: 1 },
      { id: 'x', draining: 'shrink' },
    ],
    size: 0,
    plan: 'remove o1, wait o2, wait x',
  },
  {
    rule: 'a new one that failed goes, and the old one stays',
    have: [...olds(1), { id: 'n1', holds: [trial('Unhealthy')] }],
    size: 1,
    renewal: { halted: true },
    wanted: { givenUp: new Set(['n1']) },
    plan: 'drain n1 broken',
  },
])('$rule', ({ have, size, renewal, wanted, plan }) => {
  const look = seen(...have);
  const contents = new Map(look.cluster!.contents);
  for (const { id, holds } of have) if (holds) contents.set(id, { servers: holds, pods: [] });
  const named = (letter: string) => new Set(have.flatMap(({ id }) => (id.startsWith(letter) ? id : [])));
  const actions = planMachines(
    { ...look, cluster: { ...look.cluster!, contents } },
    {
      settings: settingsWith({ minions: size }),
      renewal: { due: named('o'), fresh: named('n'), percent: 25, ...renewal },
      ...wanted,
    },
  );
  const words = actions.map((action) => {
    if (action.do === 'launch') return `launch ${action.count}`;
    return [action.do, 'instance' in action && action.instance.id, 'reason' in action && action.reason]
      .filter(Boolean)
      .join(' ');
  });
  expect(words.join(', ')).toBe(plan);
});

test('while Kubernetes does not answer, nothing drains or is removed, even by force', () => {
  const renewal = { due: new Set(['o1']), fresh: new Set<string>(), percent: 25, forced: new Set(['o1']) };
  const look = { ...seen({ id: 'o1' }, { id: 'x' }), cluster: undefined };
  const actions = planMachines(look, { settings: settingsWith({ minions: 1 }), renewal });
  expect(actions.map((action) => action.do)).toEqual(['wait', 'wait']);
});
