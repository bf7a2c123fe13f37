// Runs the planner's rounds for the renewal that the records hold.
import { type Instance, required } from '../../aws/index.js';
import { DAY, SECOND } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { DeadlineError } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import * as machines from '../../machines/index.js';
import { MachineLoop, type Round } from '../minions/settle.js';
import { storedRenewal } from '../records.js';
import type { Relock } from '../relock.js';
import type { Session } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import type { Survey } from '../survey/survey.js';

export interface Renewing {
  readonly session: Session;
  readonly catalog: machines.Catalog;
  readonly relock: Relock;
  readonly startedAt: number;
  readonly deadlineMs: number;
  /** The minions on which the matches that still run at the deadline are ended. */
  readonly forcible: ReadonlySet<string>;
}

/** Those that have no stand-in yet. In a group that scales itself, the scaler launches it. */
function describeUndrained({ seen, wanted }: Round): string | undefined {
  const { length } = machines
    .minionsOf(seen)
    .filter((minion) => wanted.renewal?.due.has(minion.id) && !machines.reasonToGo(seen, wanted, minion));
  return length > 0 ? `${counted(length, 'minion waits', 'minions wait')} for a new one to take its place` : undefined;
}

/** Returns once every old minion has handed its idle servers over, or once each is `gone`. */
export async function renewMinions(renewing: Renewing, survey: Survey, until: 'handed over' | 'gone'): Promise<void> {
  const { session, catalog, relock, startedAt, deadlineMs, forcible } = renewing;
  const { subnets, securityGroups, interfaces, routeTables } = survey.inventory;
  const first = interfaces.find((one) => machines.isMaster(one) && machines.slotOf(one) === 0);
  const network = {
    subnets: subnets.toSorted((a, b) => machines.slotOf(a) - machines.slotOf(b)),
    groupId: required(securityGroups.find(machines.isMinion), "minions' security group").id,
    masterPrivateIp: required(first, "master's interface").privateIp,
  };
  const place = {
    routeTableId: required(routeTables[0], 'route table').id,
    launching: catalog.launchingInto(network),
  };
  const isOverdue = (): boolean => session.clock.now() >= startedAt + deadlineMs;
  const awaitsDrain = (minion: Instance, { seen, wanted }: Round): boolean =>
    wanted.renewal?.due.has(minion.id) === true && (until === 'gone' || machines.isHandingOver(seen, minion));
  const loop = new MachineLoop(session, survey, place, {
    wants(seen, store) {
      const renewal = storedRenewal(store, storedSettingsOf(session, store), seen);
      return { renewal: renewal && { ...renewal, forced: isOverdue() ? forcible : undefined } };
    },
    awaitsDrain,
    alsoAwaits: describeUndrained,
    // They have their own wait, and one that is silent must not hold the minions back.
    bystanders: new Set(survey.machines.instances.filter(machines.isMaster).map(({ id }) => id)),
  });
  await loop.settle(session, relock, {
    everyMs: SECOND,
    withinMs: deadlineMs + DAY,
    onOnlyWaiting(reasons, awaited) {
      if (!isOverdue() || awaited.some((action) => 'phase' in action && action.phase !== 'draining')) return;
      // A forced minion goes soon, once it has a stand-in. If that is the scaler's to launch, it gets a boot's time.
      const { seen } = loop.looks;
      const lastChange = Math.max(startedAt + deadlineMs, ...seen.instances.map(({ launchedAt }) => launchedAt));
      const isForcing = machines.minionsOf(seen).some(({ id }) => forcible.has(id));
      if (!isForcing || session.clock.now() > lastChange + machines.BOOT_MS)
        throw stillBusy(deadlineMs, reasons, forcible.size > 0);
    },
  });
}

const stillBusy = (waitedMs: number, reasons: string, isForced: boolean): DeadlineError =>
  new DeadlineError(
    `After ${formatDuration(waitedMs)}, not every old minion has gone (${reasons}).${isForced ? '' : ' No match was ended.'}`,
    {
      remedy: isForced
        ? 'See what holds them with `kube-up status`.'
        : 'Allow longer with --deadline, or end the matches at the deadline with --force.',
    },
  );
