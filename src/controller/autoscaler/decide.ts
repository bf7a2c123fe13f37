import { type AutoscalerPolicy, isScheduleActive, type WebhookPolicy } from '../../resources/index.js';
import { type Rooms, type Size, sizeForBuffer, sizeForCapacity } from './sizing.js';

/** What a webhook said. Without `replicas`, it wants the fleet left as it is. */
export type Answer = { readonly replicas?: number } | { readonly failure: string };

/** What policies may ask about a fleet. Each is worked out only if asked. */
export interface FleetFacts {
  readonly now: number;
  allocatedServers(): number;
  /** Nothing, if the fleet's template lacks the key. */
  rooms(type: 'Counter' | 'List', key: string): Rooms | undefined;
  /** Nothing, until the webhook has answered. `place` tells the webhooks of one chain apart. */
  answerOf(webhook: WebhookPolicy, place: number): Answer | undefined;
}

export type Decision =
  /** Without a size, the policy applies and leaves the fleet as it is. */
  | { readonly kind: 'applied'; readonly policy: string; readonly size?: Size }
  | { readonly kind: 'failed'; readonly message: string }
  | { readonly kind: 'inactive' }
  /** A webhook is yet to answer. */
  | { readonly kind: 'waiting' };

const failed = (message: string): Decision => ({ kind: 'failed', message });

export function decide(policy: AutoscalerPolicy, facts: FleetFacts, place = 0): Decision {
  const { type, buffer, webhook, schedule, chain } = policy;
  const applied = (size?: Size): Decision => ({ kind: 'applied', policy: type, size });
  const capacity = type === 'Counter' ? policy.counter : policy.list;

  if (type === 'Buffer' && buffer) return applied(sizeForBuffer(buffer, facts.allocatedServers()));
  if ((type === 'Counter' || type === 'List') && capacity) {
    const subject = `${type.toLowerCase()} ${capacity.key}`;
    const rooms = facts.rooms(type, capacity.key);
    if (!rooms) return failed(`The fleet's template has no ${subject}.`);
    const size = sizeForCapacity(capacity, rooms);
    return size ? applied(size) : failed(`A new server would add no free capacity to the ${subject}.`);
  }
  if (type === 'Webhook' && webhook) {
    const answer = facts.answerOf(webhook, place);
    if (!answer) return { kind: 'waiting' };
    if ('failure' in answer) return failed(answer.failure);
    return applied(answer.replicas === undefined ? undefined : { replicas: answer.replicas, limited: false });
  }
  if (type === 'Schedule' && schedule) {
    if (!isScheduleActive(schedule, facts.now)) return { kind: 'inactive' };
    const inner = decide(schedule.policy, facts, place);
    return inner.kind === 'applied' ? applied(inner.size) : inner;
  }
  if (type === 'Chain' && chain) return decideChain(chain, facts);
  return failed(`The ${type} policy is not complete, or is not supported.`);
}

/** The first entry that is active and succeeds. */
function decideChain(chain: NonNullable<AutoscalerPolicy['chain']>, facts: FleetFacts): Decision {
  const failures: string[] = [];
  for (const [place, entry] of chain.entries()) {
    const id = entry.id || `${place}`;
    const decision = decide(entry, facts, place);
    if (decision.kind === 'applied') return { ...decision, policy: `Chain:${id}:${entry.type}` };
    if (decision.kind === 'waiting') return decision;
    if (decision.kind === 'failed') failures.push(`${id}: ${decision.message}`);
  }
  return failures.length > 0 ? failed(failures.join(' ')) : { kind: 'inactive' };
}
