import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import type { Kind, KubeObject } from '../../base/kube-object.js';
import type { Progress } from '../../base/progress.js';
import { counted } from '../../base/text.js';
import { ifPresent, isConflict, type KubeClient } from '../../kube/index.js';
import { Fleet, GameServer } from '../../resources/index.js';
import { autoscalersOf } from '../games/fleets.js';
import { isKind, listOwned, matchesIn, type Scope, storedRef } from '../owners.js';
import { retryWhile } from '../retry.js';
import { FIELD_MANAGER, prepare } from './cluster-fields.js';
import { dangerOf, podWarning, replicasWarning } from './effects.js';
import type { Located } from './locate.js';
import { titleOf } from './parse.js';

export interface Applied {
  readonly kind: Kind;
  readonly name: string;
  readonly namespace?: string;
  readonly outcome: 'created' | 'changed' | 'unchanged';
}

export interface WriteOptions extends Scope {
  readonly dryRun?: boolean;
  /** Makes a change although it could end a match. */
  readonly force?: boolean;
  readonly progress: Progress;
}

/** Applies one object. Only a dry run gives warnings, since every write has had one. */
export function write(client: KubeClient, one: Located, options: WriteOptions): Promise<Applied> {
  const waiting = { everyMs: SECOND / 20, withinMs: 15 * SECOND, signal: options.signal };
  const subject = `a moment in which nothing else writes to the ${titleOf(one.object)}`;
  return retryWhile(isConflict, subject, waiting, () => writeOnce(client, one, options));
}

async function writeOnce(client: KubeClient, one: Located, options: WriteOptions): Promise<Applied> {
  const { dryRun, force, signal, progress } = options;
  const { kind } = one;
  const { name, namespace } = one.object.metadata;
  const warn = (text: string): void => progress({ kind: 'notice', text: `${titleOf(one.object)}: ${text}` });
  const call = { dryRun, signal, fieldManager: FIELD_MANAGER, fieldValidation: 'Strict' } as const;
  const warned = { ...call, ...(dryRun && { onWarning: warn }) };
  const before = name ? await ifPresent(client.get(kind, { name, namespace }, { signal })) : undefined;
  const { object, kept } = prepare(one.object, before);
  if (!name || !before) {
    const { metadata } = await (name
      ? client.apply(kind, object as KubeObject, warned)
      : client.create(kind, object, warned));
    return { kind, name: metadata.name, namespace, outcome: 'created' };
  }
  const trial = await client.apply(kind, object as KubeObject, { ...warned, dryRun: true });
  if (!force) await refuseRiskToMatches(client, kind, before, trial, signal);
  if (dryRun) {
    if (kept.length > 0) warn(`the cluster wrote these, so they stay as they are: ${kept.join(', ')}.`);
    for (const text of await warningsOf(client, one, before, trial, signal)) warn(text);
  } else await client.apply(kind, object as KubeObject, call);
  return { kind, name, namespace, outcome: contentOf(before) === contentOf(trial) ? 'unchanged' : 'changed' };
}

async function refuseRiskToMatches(
  client: KubeClient,
  kind: Kind,
  before: KubeObject,
  after: KubeObject,
  signal?: AbortSignal,
): Promise<void> {
  const danger = dangerOf(kind, before, after);
  if (!danger) return;
  const { change, threatens = () => true } = danger;
  const target = storedRef(kind, before);
  const threatened = (await listOwned(client, GameServer, [target], signal)).filter(({ object }) => threatens(object));
  const count = matchesIn(target, threatened);
  if (count === 0) return;
  const matches = counted(count, 'match', 'matches');
  throw new KubeUpError(`${kind.kind} ${before.metadata.name} has ${matches} running, which ${change} could end.`, {
    remedy: 'It was left as it is. Apply this when no match is there, or now with --force.',
  });
}

async function warningsOf(
  client: KubeClient,
  { kind, object }: Located,
  before: KubeObject,
  after: KubeObject,
  signal?: AbortSignal,
): Promise<string[]> {
  if (isKind(kind, GameServer)) return [podWarning(before as GameServer, after as GameServer) ?? []].flat();
  const replicas = isKind(kind, Fleet) ? (object as Fleet).spec.replicas : undefined;
  if (typeof replicas !== 'number') return [];
  const autoscalers = await autoscalersOf(client, before.metadata, signal);
  return autoscalers.map((autoscaler) => replicasWarning(before as Fleet, replicas, autoscaler));
}

/** What a manifest decides, without what controllers write meanwhile. */
function contentOf({ metadata: { labels, annotations, finalizers, ownerReferences }, ...rest }: KubeObject): string {
  return JSON.stringify({ labels, annotations, finalizers, ownerReferences, ...rest, status: undefined });
}
