// What a `replace` renews, and how its plan says so. Nothing here does I/O.
import type { Instance } from '../../aws/index.js';
import { groupBy } from '../../base/collections.js';
import { UsageError } from '../../base/errors.js';
import { counted, firstFew } from '../../base/text.js';
import { masterCountOf } from '../../config/index.js';
import * as machines from '../../machines/index.js';
import type { ClusterRecord } from '../../records/schemas.js';
import type { Change } from '../../reports/types.js';
import type { ReplaceRequest } from '../requests.js';

// Their ids are stored, and a record holds 8 KB.
const MOST_NAMED = 50;

const PAUSE =
  'The only master is replaced too. For those minutes matches go on, but nothing is allocated. `kube-up replace --group NAME` leaves it.';

type Stored = NonNullable<ClusterRecord['renewal']>;

export function checkRenewalRequest({ nodes = [], group, share }: ReplaceRequest): void {
  if (nodes.length > 0 && group !== undefined) throw new UsageError('Give either --group or the machines to replace.');
  if (nodes.length > MOST_NAMED) {
    throw new UsageError(`replace takes ${MOST_NAMED} machines at most, not ${nodes.length}.`, {
      remedy: 'Give them in several commands.',
    });
  }
  if (share !== undefined && !(Number.isInteger(share) && share >= 1 && share <= 100)) {
    throw new UsageError(`--share must be a whole percentage from 1 to 100, not ${share}.`);
  }
}

/** It takes in an unfinished one, whose minions may be draining already. Nothing, if there is no minion to renew. */
export function renewalToStore(
  seen: machines.Seen,
  inputs: machines.StoredInputs,
  { renewal: earlier, images }: ClusterRecord,
  { named, group, share }: Pick<ReplaceRequest, 'group' | 'share'> & { named: readonly Instance[] | undefined },
): Stored | undefined {
  const minions = machines.minionsOf(seen);
  const ids = [...(earlier?.nodes ?? []), ...(named ?? []).map(({ id }) => id)];
  const nodes = minions.map(({ id }) => id).filter((id) => ids.includes(id));
  // Every machine so far counts as earlier, whatever its launcher's clock said.
  const now = Math.floor(Math.max(seen.now, ...minions.map((minion) => machines.firstLaunchOf(minion) + 1)));
  const renewal = {
    ...earlier,
    // One that is unfinished is never narrowed.
    ...(!named && { before: now, group: earlier?.before === undefined || earlier.group === group ? group : undefined }),
    nodes: nodes.length > 0 ? nodes : undefined,
    since: earlier?.since ?? now,
    percent: share ?? earlier?.percent ?? machines.DEFAULT_RENEWAL_PERCENT,
  };
  const movesImage = JSON.stringify(images) !== JSON.stringify(inputs.images);
  return earlier || movesImage || machines.renewalOf(minions, inputs, renewal).due.size > 0 ? renewal : undefined;
}

export function outdatedMasters(masters: readonly Instance[], inputs: machines.StoredInputs): Instance[] {
  const differencesOf = machines.comparingWith(inputs);
  return masters.filter((master) => differencesOf(master).length > 0);
}

const idsIn = (instances: readonly Instance[]): string => firstFew(machines.idsOf(instances));

export function describeRenewal(
  seen: machines.Seen,
  inputs: machines.StoredInputs,
  record: ClusterRecord,
  { renewal, masters, forced }: { renewal: Stored | undefined; masters: readonly Instance[]; forced: number },
): { changes: Change[]; cautions: string[] } {
  const differencesOf = machines.comparingWith(inputs);
  const why = (some: readonly Instance[]): string =>
    [...new Set(some.flatMap(differencesOf))].join('; ') || 'as you asked';
  const pins = Object.entries(inputs.images ?? {}).flatMap(([arch, id]) => {
    const former = record.images?.[arch];
    return former === id
      ? []
      : `Image for ${arch}: ${typeof former === 'string' ? `${former} becomes ` : ''}${id}, Debian's newest`;
  });
  const minions = machines.minionsOf(seen);
  const wanted = renewal && machines.renewalOf(minions, inputs, renewal);
  const due = groupBy(
    minions.filter(({ id }) => wanted?.due.has(id)),
    machines.groupOf,
  );
  const groups = [...due].map(([name, some]) => {
    const size = inputs.settings.groups.find((group) => group.name === name)?.size ?? 0;
    const pace =
      wanted && some.length > 1 ? `, ${machines.batchOf(wanted, Math.max(size, some.length))} at a time` : '';
    return `Replace ${counted(some.length, 'minion')} of the group ${name}${pace}, each after its last match: ${idsIn(some)} (${why(some)})`;
  });
  const oneByOne = masters.length > 1 ? ', one by one' : '';
  const last =
    masters.length > 0
      ? [`Replace ${counted(masters.length, 'master')}${oneByOne}: ${idsIn(masters)} (${why(masters)})`]
      : [];
  return {
    changes: [...pins, ...groups, ...last].map((what) => ({ action: 'change', what })),
    cautions: [
      ...(masters.length > 0 && masterCountOf(inputs.settings) === 1 ? [PAUSE] : []),
      ...(forced > 0
        ? [`At the deadline, --force ends any match that still runs on ${counted(forced, 'minion')}.`]
        : []),
    ],
  };
}
