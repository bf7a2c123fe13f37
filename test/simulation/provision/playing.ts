// What playing a history needs, whether or not its machines boot.
import { MINUTE, systemClock } from '../../../src/base/clock.js';
import { messageOf } from '../../../src/base/errors.js';
import type { Observer } from '../simulate.js';
import type { Outcome } from './commands.js';

const HUNG_AFTER_MS = 4 * MINUTE;

export function tell({ command, calls, stopped, error }: Outcome, { count, trace }: Observer) {
  const ending = error === undefined ? 'succeeds' : stopped ? `ends by ${stopped}` : 'fails';
  count(`${command.name} ${ending}`);
  for (const { action, outcome, changing } of calls) {
    count('calls');
    if (outcome === 'dropped') count(`reply lost: ${/^(Run|Allocate|Create)/.test(action) ? 'a create' : 'another'}`);
    else if (changing && outcome !== 'ok' && outcome !== 'Killed' && !outcome.endsWith('.NotFound')) {
      count(`refused: ${outcome}`);
    }
  }
  if (!trace) return;
  trace(JSON.stringify(command));
  for (const { at, action, outcome } of calls.filter(({ changing }) => changing)) {
    trace(`  ${new Date(at).toISOString().slice(14, 21)} ${action} ${outcome}`);
  }
  trace(`  ${ending}${error === undefined ? '' : `: ${messageOf(error)}`}`);
}

/** The cloud's clock ends every wait of the product's, so only a hang takes this much real time. */
export async function inTime(work: Promise<void>) {
  let cancel = () => {};
  const hung = new Promise<never>((_, reject) => {
    cancel = systemClock.after(HUNG_AFTER_MS, () => reject(new Error('The history hangs')));
  });
  await Promise.race([work, hung]).finally(cancel);
}
