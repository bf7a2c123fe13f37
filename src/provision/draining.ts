// The waiting and removing half of `shrink`.
import pLimit from 'p-limit';
import type { Instance } from '../aws/index.js';
import { MINUTE, SECOND } from '../base/clock.js';
import { formatDuration } from '../base/duration.js';
import { DeadlineError, KubeUpError, messageOf } from '../base/errors.js';
import { reported } from '../base/progress.js';
import { counted } from '../base/text.js';
import { done, notYet, waitFor } from '../base/wait.js';
import { isTransient, type KubeClient } from '../kube/index.js';
import { drainOnce, type DrainState } from './cluster/drain.js';
import { deleteNode } from './cluster/joining.js';
import type { ShrinkOptions } from './options.js';
import { terminate } from './removal.js';
import { notice, type Session } from './session.js';
import { removeDeadRoutes } from './steps/wiring.js';
import { minionsIn } from './survey/inventory.js';
import { existingRecord, type Survey } from './survey/survey.js';

export const DRAIN_STEP = 'Drain';

const DEFAULT_DEADLINE_MS = 30 * MINUTE;
const NODES_AT_ONCE = 8;
// A look at one minion is three requests, so many minions are looked at less often.
const LOOKS_PER_SECOND = 10;
const NODES_SHOWN = 3;

type Seen = DrainState & { readonly minion: Instance };

export class Drain {
  /** The instances that are on their way out. */
  readonly ending = new Set<string>();
  /** Absent where there is no cluster to ask, and then every minion counts as empty. */
  private client: KubeClient | undefined;
  private readonly withinMs: number;
  private readonly force: boolean;
  private deadline: number | undefined;
  private forcing = false;

  constructor(
    private readonly session: Session,
    { deadlineMs = DEFAULT_DEADLINE_MS, force = false }: ShrinkOptions,
  ) {
    this.withinMs = deadlineMs;
    this.force = force;
  }

  /** Under the lock, where a `grow` can no longer take a node back. Returns those that are still not empty. */
  async removeEmpty(locked: Session, survey: Survey, leaving: readonly Instance[]): Promise<Instance[]> {
    const { store, inventory } = survey;
    const record = existingRecord(locked, store);
    this.client = survey.cluster?.client ?? this.client;
    const alive = new Set(minionsIn(inventory).map(({ id }) => id));
    const seen = await this.look(leaving.filter(({ id }) => alive.has(id)));
    const where = (...states: DrainState['state'][]): Instance[] =>
      seen.filter(({ state }) => states.includes(state)).map(({ minion }) => minion);
    for (const { id } of where('taken-back')) notice(locked, `${id} was taken back, so it stays.`);

    const going = (this.forcing ? where('empty', 'waiting') : where('empty')).map(({ id }) => id);
    if (going.length > 0) {
      const title = `Remove ${going.length === 1 ? going.join() : counted(going.length, 'minion')}`;
      await reported(locked.progress, title, () => terminate(locked.aws, going));
    }
    const shuttingDown = inventory.instances.filter(({ state }) => state === 'shutting-down').map(({ id }) => id);
    for (const id of [...going, ...shuttingDown]) this.ending.add(id);
    const instances = inventory.instances.map((one) =>
      going.includes(one.id) ? { ...one, state: 'terminated' as const } : one,
    );
    for (const table of inventory.routeTables) await removeDeadRoutes(locked.aws, table, instances, record.settings);
    for (const name of [...going, ...survey.staleNodes])
      if (survey.cluster) await deleteNode(survey.cluster.client, name);

    return this.forcing ? [] : where('waiting');
  }

  /** Without the lock. Returns when one of them is empty or was taken back, or when it is time for force. */
  async waitForOne(leaving: readonly Instance[]): Promise<void> {
    const { clock, signal, progress } = this.session;
    this.deadline ??= clock.now() + this.withinMs;
    const withinMs = this.deadline - clock.now();
    const everyMs = SECOND * Math.max(1, leaving.length / LOOKS_PER_SECOND);
    let reasons = '';
    await reported(progress, DRAIN_STEP, async (onSaw) => {
      try {
        await waitFor('a minion to empty', { clock, signal, onSaw, withinMs, everyMs }, async () => {
          const seen = await this.look(leaving);
          if (seen.some(({ state }) => state !== 'waiting')) return done(undefined);
          const shown = seen.slice(0, NODES_SHOWN).map(({ minion, waitingFor }) => `${minion.id}: ${waitingFor}`);
          reasons = shown.join('; ') + (seen.length > NODES_SHOWN ? `; and ${seen.length - NODES_SHOWN} more` : '');
          return notYet(`waiting for ${reasons}`);
        });
      } catch (error) {
        if (!(error instanceof DeadlineError)) throw error;
        if (!this.force) throw this.stillBusy(leaving, reasons);
        this.forcing = true;
      }
    });
  }

  private stillBusy({ length }: readonly Instance[], reasons: string): KubeUpError {
    const waited = `After ${formatDuration(this.withinMs)}, ${counted(length, 'minion is', 'minions are')} not empty`;
    return new KubeUpError(`${waited} (${reasons}). No match was ended, and no new one starts there.`, {
      remedy:
        'Allow longer with --deadline, end the matches at the deadline with --force, or keep the minions with `kube-up grow`.',
    });
  }

  private look(minions: readonly Instance[]): Promise<Seen[]> {
    return pLimit(NODES_AT_ONCE).map(minions, async (minion): Promise<Seen> => {
      if (!this.client) return { minion, state: 'empty', waitingFor: '' };
      try {
        return { minion, ...(await drainOnce(this.client, minion.id, minion.state === 'running')) };
      } catch (error) {
        // An API server that is away is no evidence that a node is empty.
        if (isTransient(error)) return { minion, state: 'waiting', waitingFor: messageOf(error) };
        throw error;
      }
    });
  }
}
