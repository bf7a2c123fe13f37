// What pods request and nodes offer, as amounts that add up.
import type { Container, PodSpec, Quantities } from './core/index.js';
import { parseQuantity } from './quantity.js';

/** By resource. Kubernetes' own are in thousandths, so that no sum is rounded. */
export type Amounts = Map<string, number>;

export const THOUSAND = 1000;

export function add(total: Amounts, amounts: Iterable<readonly [string, number]>, times = 1): Amounts {
  for (const [resource, amount] of amounts)
    if (amount) total.set(resource, (total.get(resource) ?? 0) + amount * times);
  return total;
}

export const amountsOf = (quantities: Quantities = {}): Amounts =>
  add(
    new Map(),
    Object.entries(quantities).map(([name, text]) => [name, Math.round(parseQuantity(text) * THOUSAND)]),
  );

// A template has not been through the API server, which takes a lone limit for the request.
const requestsOf = ({ resources }: Pick<Container, 'resources'>): Amounts =>
  amountsOf({ ...resources?.limits, ...resources?.requests });

/** As the scheduler counts them: an init container runs alone, but for the sidecars that started before it. */
export function requestsOfPod(spec: PodSpec): Amounts {
  const running: Amounts = new Map();
  const peak: Amounts = new Map();
  const note = (amounts: Amounts): void =>
    amounts.forEach((amount, resource) => peak.set(resource, Math.max(amount, peak.get(resource) ?? 0)));
  for (const container of spec.initContainers ?? []) {
    note(add(container.restartPolicy === 'Always' ? running : new Map(running), requestsOf(container)));
  }
  for (const container of spec.containers) add(running, requestsOf(container));
  note(running);
  return add(new Map([...peak, ...amountsOf(spec.resources?.requests), ['pods', THOUSAND]]), amountsOf(spec.overhead));
}
