// The scaler can try a new minion, give it up and end it between two of a command's looks.
import { SECOND } from '../../base/clock.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { ifPresent, type KubeApi } from '../../kube/index.js';
import { SCALER, scalerStatusIn } from '../../reports/scaler.js';
import { ConfigMap } from '../../resources/core/index.js';
import type { Session } from '../session.js';
import { unlessAway } from './looks.js';

// It writes its status at most every 2 s.
const PUBLISHED_WITHIN_MS = 5 * SECOND;

/** Nothing, if it did not. */
export function whyScalerGaveUp({ clock, signal }: Session, api: KubeApi, id: string): Promise<string | undefined> {
  const giveUpAt = clock.now() + PUBLISHED_WITHIN_MS;
  return waitFor("the scaler's status", { clock, signal, everyMs: SECOND, withinMs: Infinity }, async () => {
    const status = scalerStatusIn(await unlessAway(ifPresent(api.get(ConfigMap, SCALER, { signal }))));
    const why = status?.decisions.find(({ action, message }) => action === 'give-up' && message.includes(id))?.message;
    return why !== undefined || clock.now() >= giveUpAt ? done(why) : notYet(`it says nothing of ${id}`);
  });
}
