import { once } from 'node:events';
import { SECOND, systemClock } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import type { Progress } from '../../base/progress.js';
import { anySignal } from '../../base/signals.js';
import { SETTING_KEYS, type SettingKey, TARGET_KEYS } from '../../config/catalog.js';
import { DEFAULTS } from '../../config/defaults.js';
import {
  DEFAULT_GROUP,
  type GivenSettings,
  type NodeGroup,
  resolveSettings,
  unchosenRanges,
} from '../../config/index.js';
import type { LoadedSettings } from '../../config/sources.js';
import { type StoredSettings, storedSettings } from '../../provision/index.js';
import type { Explained } from '../../reports/types.js';
import { findCloud, type OperationContext } from '../context.js';

const ANSWER_TIMEOUT_MS = 3 * SECOND;

/** Nothing if there is no cluster, or no quick way to it: the rest of the answer is still of use. */
export async function readStored(context: OperationContext): Promise<StoredSettings | undefined> {
  const deadline = new AbortController();
  const late = deadline.signal;
  const start = (): (() => void) => systemClock.after(ANSWER_TIMEOUT_MS, () => deadline.abort());
  let cancel = start();
  const ask = context.login?.mfaCode;
  // The time that a person takes to type a code is not AWS's.
  const mfaCode =
    ask &&
    ((serial: string): Promise<string> => {
      cancel();
      return ask(serial).finally(() => (cancel = start()));
    });
  // Each call that ends is told of, so a slow AWS is not taken for a silent one.
  const progress: Progress = (event) => {
    cancel();
    if (!late.aborted) cancel = start();
    context.progress(event);
  };
  const signal = anySignal(late, context.signal);
  const read = async (): Promise<StoredSettings | undefined> => {
    const cloud = await findCloud({ ...context, signal, progress, login: { ...context.login, mfaCode } });
    return cloud && storedSettings(cloud);
  };
  try {
    // The search for credentials takes no signal.
    return await Promise.race([read(), once(signal, 'abort').then(() => void signal.throwIfAborted())]);
  } catch (error) {
    if (context.signal?.aborted || !(late.aborted || error instanceof KubeUpError)) throw error;
    const why = late.aborted
      ? `AWS did not answer within ${formatDuration(ANSWER_TIMEOUT_MS)}: see \`kube-up doctor\`.`
      : messageOf(error);
    context.progress({
      kind: 'notice',
      text: `The cluster's stored settings are left out, and may replace these defaults. ${why}`,
    });
    return undefined;
  } finally {
    cancel();
  }
}

/** The default group, under the names of the settings that stand for its fields. */
function shorthandFor(groups: GivenSettings['groups']): Partial<Record<SettingKey, unknown>> {
  const { size, instanceTypes, min, max, ...rest } = groups?.find(({ name }) => name === DEFAULT_GROUP) ?? {};
  const { name, labels, taints, ...sameNamed } = rest as Partial<NodeGroup>;
  return { minions: size, instanceType: instanceTypes, minMinions: min, maxMinions: max, ...sameNamed };
}

/** What `up` would use, and where each value came from. */
export function explainSettings(
  given: GivenSettings,
  sources: LoadedSettings['sources'],
  stored: StoredSettings | undefined,
): Record<SettingKey, Explained> {
  const settings = resolveSettings(given, stored);
  const kubernetes = stored?.kubernetes ?? given.kubernetes ?? DEFAULTS.kubernetes;
  const unchosen = Object.fromEntries(unchosenRanges({ ...stored, ...given }).map((key) => [key, undefined]));
  const values = { ...settings, ...unchosen, kubernetes, ...shorthandFor(settings.groups) };
  const inGroups = shorthandFor(given.groups);
  const isSized = stored?.groups.some(({ name }) => name === DEFAULT_GROUP) && given.minions === undefined;

  function sourceOf(key: SettingKey): string {
    if ((key === 'minions' && isSized) || (key === 'kubernetes' && stored?.kubernetes)) return 'cluster';
    const source = sources[key] ?? (inGroups[key] === undefined ? undefined : sources.groups);
    const isStored = key !== 'example' && !(TARGET_KEYS as readonly string[]).includes(key);
    return (
      source?.place.replace(/: \w+$/, '') ?? (stored && isStored && values[key] !== undefined ? 'cluster' : 'default')
    );
  }
  const entries = SETTING_KEYS.map((key) => [key, { value: values[key] ?? null, from: sourceOf(key) }]);
  return Object.fromEntries(entries) as Record<SettingKey, Explained>;
}
