import { type Clock, pause, SECOND } from '../base/clock.js';
import { type Action, isRead, serviceOf } from './actions.js';

interface Rate {
  readonly burst: number;
  readonly perSecond: number;
}

// AWS's default token buckets, which are per account, region and action.
const OWN_RATES: Partial<Record<Action, Rate>> = {
  'ec2:RunInstances': { burst: 5, perSecond: 2 },
  'ec2:StartInstances': { burst: 5, perSecond: 2 },
  'ec2:TerminateInstances': { burst: 100, perSecond: 5 },
  'ec2:CreateTags': { burst: 100, perSecond: 10 },
};

function rateOf(action: Action): Rate {
  if (serviceOf(action) === 'ec2') {
    return OWN_RATES[action] ?? (isRead(action) ? { burst: 100, perSecond: 20 } : { burst: 50, perSecond: 5 });
  }
  // AWS allows three writes a second. At that very rate, a call that travels faster than the last is refused.
  return isRead(action) ? { burst: 10, perSecond: 10 } : { burst: 3, perSecond: 2.8 };
}

/** Keeps our calls within AWS's rate limits, so that it need not refuse any. */
export class Pacer {
  /** When each action's bucket is full again. */
  private readonly fullAt = new Map<Action, number>();

  constructor(private readonly clock: Clock) {}

  /** Resolves when the call may go. Calls go in the order in which they asked. */
  async turn(action: Action, signal?: AbortSignal): Promise<void> {
    const { burst, perSecond } = rateOf(action);
    const now = this.clock.now();
    const tokenMs = SECOND / perSecond;
    const fullAt = Math.max(now, this.fullAt.get(action) ?? now) + tokenMs;
    this.fullAt.set(action, fullAt);
    const waitMs = fullAt - burst * tokenMs - now;
    if (waitMs > 0) await pause(this.clock, waitMs, signal);
  }
}
