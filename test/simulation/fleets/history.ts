// What fast-check chooses. A number called `which` picks among whatever exists when its step comes.
import fc from 'fast-check';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { MISHAPS } from './model/link.js';

const oneOf = fc.constantFrom;
const which = fc.nat(11);
const weighted = <T>(weight: number, arbitrary: fc.Arbitrary<T>) => ({ weight, arbitrary });
const seldom = <const T>(usual: T, ...others: T[]) =>
  fc.oneof(weighted(3, fc.constant(usual)), weighted(1, oneOf(...others)));
const fields = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) => fc.record(model, { noNullPrototype: true });
const step = <const Name extends string, T>(
  weight: number,
  name: Name,
  model: { [K in keyof T]: fc.Arbitrary<T[K]> },
) =>
  weighted(
    weight,
    fields(model).map((values) => ({ do: name, ...values })),
  );

const replicas = fc.nat(6);
const forMs = oneOf(2 * SECOND, 10 * SECOND, 45 * SECOND);
const ports = seldom('one', 'two', 'both protocols', 'static');
const game = fields({
  image: oneOf('v1', 'v2', 'v3', 'v1', 'v2', 'v3', 'crashes', 'missing'),
  ports,
});
const fleet = fields({
  replicas: fc.integer({ min: 1, max: 5 }),
  ports,
  strategy: seldom('rolling', 'recreate', 'no surge', 'none unavailable'),
  scheduling: oneOf('Packed', 'Distributed'),
  /** An autoscaler keeps this many servers free. */
  buffer: seldom(0, 1, 2),
  marksOverflow: seldom(false, true),
});
const node = fields({ pods: seldom(110, 2, 4) });
const target = seldom('controllers', 'agents');

const action = fc.oneof(
  step(8, 'scale', { which, replicas }),
  step(7, 'roll out', { which, game }),
  step(1, 'create fleet', { fleet }),
  step(2, 'create server', { ports }),
  step(2, 'delete', { which, what: oneOf('server', 'pod', 'server', 'pod', 'set', 'fleet') }),
  step(14, 'allocate', {
    which,
    requests: fc.integer({ min: 1, max: 4 }),
    apartMs: oneOf(0, 5, 300),
    joins: seldom(false, true),
    hasId: fc.boolean(),
    /** With none, the match goes on. */
    lastsMs: oneOf(undefined, undefined, 20, SECOND, 8 * SECOND),
    then: oneOf('shutdown', 'ready'),
  }),
  step(12, 'game', {
    which,
    call: oneOf('count', 'ready', 'allocate', 'reserve', 'reserve briefly', 'shutdown', 'crash', 'hang'),
  }),
  step(3, 'add node', { node }),
  step(9, 'node', {
    which,
    event: oneOf('cordon', 'uncordon', 'cut off', 'reconnect', 'terminate', 'new address', 'new agent', 'agent crash'),
  }),
  step(6, 'late watches', {
    target,
    kind: oneOf('all', 'gameservers', 'pods', 'nodes', 'gameserversets', 'fleets'),
    lagMs: oneOf(200, 3 * SECOND, 20 * SECOND),
    forMs,
  }),
  step(8, 'mishaps', { target, mishap: oneOf(...MISHAPS, 'any'), share: oneOf(0.1, 0.3, 0.7), forMs }),
  step(2, 'break watches', { expire: fc.boolean() }),
  step(1, 'outage', { forMs }),
  step(1, 'slow kubernetes', { forMs }),
  step(5, 'controller', { which, event: oneOf('crash', 'replace', 'freeze', 'cut off', 'second leader'), forMs }),
);

const waitMs = fc.oneof(
  weighted(150, fc.nat(30)),
  weighted(150, fc.nat(1500)),
  weighted(70, fc.nat(10 * SECOND)),
  weighted(25, fc.constant(40 * SECOND)),
);

export const histories = fields({
  /** Decides every delay, and which requests a fault strikes. */
  chance: fc.noShrink(fc.nat()),
  portsPerNode: fc.integer({ min: 2, max: 6 }),
  nodes: fc.array(node, { minLength: 1, maxLength: 3 }),
  fleets: fc.array(fleet, { minLength: 1, maxLength: 2 }),
  /** Whether the steps start before the first servers are up. */
  isCold: seldom(false, true),
  steps: fc.array(fc.tuple(action, waitMs), { maxLength: 40, size: 'max' }),
  /** How long nodes that are cut off at the end stay so. */
  lastSilenceMs: fc.oneof(weighted(15, fc.constant(0)), weighted(1, fc.constant(32 * MINUTE))),
  /** When Kubernetes collects the pods of a deleted node. Doing so soon would hide a deletion that we had missed. */
  podCollectionMs: seldom(40 * SECOND, 60 * MINUTE),
  /** Whether a node runs short of memory after the last step, while the faults go on. */
  endsUnderPressure: seldom(false, true),
});

type Chosen<A> = A extends fc.Arbitrary<infer T> ? T : never;
export type History = Chosen<typeof histories>;
export type Action<Name = string> = Chosen<typeof action> & { do: Name };
export type FleetPlan = Chosen<typeof fleet>;
export type GamePlan = Chosen<typeof game>;
