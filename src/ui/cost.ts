import { type Clock, HOUR } from '../base/clock.js';
import { sum } from '../base/collections.js';
import { messageOf } from '../base/errors.js';
import type { PricedMachine } from '../provision/index.js';
import type { Cost, NodeRow } from './protocol.js';

/** Each machine's price for an hour, or NaN. */
export type AskPrices = (machines: readonly PricedMachine[]) => Promise<readonly number[]>;

const ASK_AGAIN_MS = HOUR;

const kindOf = ({ role, group, instanceType }: PricedMachine): string => `${role} ${group} ${instanceType}`;

/** What the present nodes cost. AWS is asked once for each kind of machine, and hourly for those that it left out. */
export class CostMeter {
  private readonly prices = new Map<string, { usd?: number; askedAt: number }>();
  private failure: string | undefined;

  constructor(
    private readonly ask: AskPrices,
    private readonly clock: Clock,
  ) {}

  of(nodes: readonly NodeRow[]): Cost {
    // A Node gets its type as it is admitted.
    const machines = nodes.filter(({ instanceType }) => instanceType);
    void this.learn(machines);
    const prices = machines.map((machine) => this.prices.get(kindOf(machine))?.usd);
    if (prices.includes(undefined)) return { usdPerHour: null, note: 'Asking AWS for its prices.' };
    const usdPerHour = sum(prices, Number);
    if (Number.isNaN(usdPerHour))
      return { usdPerHour: null, note: this.failure ?? 'The Price List API did not answer.' };
    const spot = machines.some(({ spot }) => spot) ? ' Spot nodes cost less.' : '';
    return { usdPerHour, note: `These nodes at on-demand prices, plus traffic.${spot}` };
  }

  private async learn(machines: readonly PricedMachine[]): Promise<void> {
    const askedAt = this.clock.now();
    const isDue = (machine: PricedMachine): boolean => {
      const known = this.prices.get(kindOf(machine));
      return !known || (Number.isNaN(known.usd) && askedAt - known.askedAt >= ASK_AGAIN_MS);
    };
    const due = new Map(machines.filter(isDue).map((machine) => [kindOf(machine), machine]));
    if (due.size === 0) return;
    for (const kind of due.keys()) this.prices.set(kind, { askedAt });
    this.failure = undefined;
    const answers = await this.ask([...due.values()]).catch((error: unknown) => void (this.failure = messageOf(error)));
    [...due.keys()].forEach((kind, n) => this.prices.set(kind, { usd: answers?.[n] ?? NaN, askedAt }));
  }
}
