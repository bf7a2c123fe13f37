import { SECOND } from '../../base/clock.js';
import type { Fleet, FleetAutoscaler, WebhookPolicy } from '../../resources/index.js';
import type { Answer } from './decide.js';
import { askWebhook, WEBHOOK_TIMEOUT_MS, type WebhookContext } from './webhook.js';

interface Exchange {
  askedAt: number;
  asking: boolean;
  answer?: Answer;
}

/**
 * The latest answers of one autoscaler's webhooks. Each is asked once an interval, in the background, so a slow one
 * holds up neither other autoscalers nor the later entries of its own chain.
 */
export class Answers {
  private readonly exchanges = new Map<number, Exchange>();
  private readonly stopping = new AbortController();
  private readonly intervalMs: number;

  constructor(
    private readonly context: WebhookContext,
    autoscaler: FleetAutoscaler,
    private readonly onAnswer: () => void,
  ) {
    this.intervalMs = autoscaler.spec.sync.fixedInterval.seconds * SECOND;
  }

  /** How long until a webhook is due again, or else a whole interval. */
  get nextLookMs(): number {
    const now = this.context.clock.now();
    const waits = [...this.exchanges.values()].map(({ askedAt }) => askedAt + this.intervalMs - now);
    return Math.min(this.intervalMs, ...waits.filter((ms) => ms > 0));
  }

  answerOf(webhook: WebhookPolicy, place: number, fleet: Fleet): Answer | undefined {
    const now = this.context.clock.now();
    const last = this.exchanges.get(place);
    const age = now - (last?.askedAt ?? -Infinity);
    if (last && (last.asking || age < this.intervalMs)) return last.answer;
    // An answer stands in until the next one comes, unless the webhook has been out of use meanwhile.
    const standIn = age < 2 * this.intervalMs + WEBHOOK_TIMEOUT_MS ? last?.answer : undefined;
    const exchange: Exchange = { askedAt: now, asking: true, answer: standIn };
    this.exchanges.set(place, exchange);
    void askWebhook(this.context, webhook, fleet, this.stopping.signal).then((answer) => {
      // A webhook slower than its interval still gets a rest.
      this.exchanges.set(place, { askedAt: this.context.clock.now(), asking: false, answer });
      if (!this.stopping.signal.aborted) this.onAnswer();
    });
    return standIn;
  }

  stop(): void {
    this.stopping.abort();
  }
}
