// One decision from one look. ../scaler.test.ts has what takes time.
import { expect } from 'vitest';
import { HOUR } from '../../../src/base/clock.js';
import { type GivenSettings, zonesOf } from '../../../src/config/index.js';
import { BOOT_VERSIONS, type StoredRenewal } from '../../../src/machines/index.js';
import type { Pod, Quantities } from '../../../src/resources/core/index.js';
import { type Fleet, type GameServer, LABELS } from '../../../src/resources/index.js';
import type { CloudView } from '../../../src/scaler/cloud-watch.js';
import { Memory } from '../../../src/scaler/memory.js';
import { problemsOf } from '../../../src/scaler/problems.js';
import { NOW, seen, settingsWith, type Sketch } from '../../machines/seen.js';

const SIZES = new Map([
  ['c6i.large', { vcpus: 2, memoryMib: 4096 }],
  ['c6i.4xlarge', { vcpus: 16, memoryMib: 32768 }],
]);

interface Things {
  fleets?: Fleet[];
  servers?: GameServer[];
  pods?: Pod[];
}

export const named = (name: string, kind?: string, owner = name) => ({
  ...{ name, namespace: 'default', uid: name },
  ownerReferences: kind ? [{ apiVersion: '', kind, name: owner, uid: owner, controller: true }] : [],
});
export const asking = (requests: Quantities) => ({ containers: [{ name: 'game', resources: { requests } }] });
const specOf = (pod = {}, ports: object[] = [{}]) => ({ ports, template: { spec: { ...asking({}), ...pod } } });

/** A fleet whose servers all wait, with no pods. */
export function fleet(replicas: number, pod = {}, ports?: object[], name = 'arena'): Things {
  const spec = specOf(pod, ports);
  const metadata = (n: number) => ({
    ...named(`${name}-${n}`, 'GameServerSet', name),
    labels: { [LABELS.fleet]: name },
  });
  return {
    fleets: [{ metadata: named(name), spec: { replicas, template: { spec } } } as never],
    servers: Array.from({ length: replicas }, (_, n) => ({ metadata: metadata(n), spec, status: {} }) as never),
  };
}

export const serverOn = (nodeName: string, state: string, owner?: string): Things => ({
  servers: [{ metadata: named(`on-${nodeName}`, owner), spec: specOf(), status: { state, nodeName } } as never],
  pods: [{ metadata: named(`on-${nodeName}`, 'GameServer'), spec: { nodeName, containers: [] } }],
});

export function pods(
  count: number,
  owner: string | undefined,
  spec: object,
  reason = 'Unschedulable',
  more = {},
): Things {
  const status = { conditions: [{ type: 'PodScheduled', status: 'False', reason }] };
  const metadata = (n: number) => ({ ...named(`pod-${n}`, owner, 'web'), labels: { app: 'web' }, ...more });
  return {
    pods: Array.from({ length: count }, (_, n) => ({
      metadata: metadata(n),
      spec: { ...asking({}), ...spec },
      status,
    })),
  };
}

export interface Case {
  rule: string;
  things: Things[];
  have?: Sketch[];
  /** Beside ten ports a node, and from 0 to 20 minions. */
  given?: GivenSettings;
  /** The zones that do not sell every type. */
  sold?: Record<string, string[]>;
  /** What `replace` has stored, an hour ago. */
  renewal?: Partial<StoredRenewal>;
  expected: string;
}

/** What it does once the same look has lasted an hour. */
export function decisionOf({ things, have = [], given, sold, renewal }: Omit<Case, 'rule' | 'expected'>) {
  const settings = settingsWith({ portRange: '7000-7009', minMinions: 0, maxMinions: 20, ...given });
  const look = seen(...have);
  for (const node of look.cluster!.nodes.values())
    Object.assign(node.status!, { allocatable: { cpu: '2', memory: '4Gi', pods: '250' } });
  const objects = {
    fleets: things.flatMap((one) => one.fleets ?? []),
    servers: things.flatMap((one) => one.servers ?? []),
    pods: things.flatMap((one) => one.pods ?? []),
  };
  const memory = new Memory(NOW, () => {});
  const offerings = new Map(zonesOf(settings).map((zone) => [zone, new Set(sold?.[zone] ?? SIZES.keys())]));
  const view = {
    settings,
    record: { versions: BOOT_VERSIONS, renewal: renewal && { since: NOW - HOUR, percent: 25, ...renewal } },
    catalog: { sizes: SIZES, offerings },
  } as unknown as CloudView;
  memory.decide(view, look, objects, NOW);
  const decision = memory.decide(view, look, objects, NOW + HOUR);
  const { launches, returning, drains } = decision.choices;
  const problems = problemsOf(decision, memory, NOW + HOUR);
  const words = [
    ...launches.map(
      ({ count, type, group, zone }) =>
        `${count} ${type}${group === 'default' ? '' : ` in ${group}`}${offerings.size > 1 ? ` in ${zone}` : ''}`,
    ),
    ...[...returning].map((id) => `take back ${id}`),
    ...[...drains].map(([id, reason]) => `drain ${id} ${reason}`),
    ...problems.map(({ code }) => code),
  ];
  return { words: words.join(', '), messages: problems.map(({ message }) => message) };
}

export const check = (one: Case) => expect(decisionOf(one).words).toBe(one.expected);
export const bothTypes = { instanceType: [...SIZES.keys()] };
