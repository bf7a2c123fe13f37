import type { Logger } from 'pino';
import { connectAws, type Credentials, hasCode, isDenied } from '../aws/index.js';
import { type Clock, MINUTE, pause, SECOND } from '../base/clock.js';
import { formatDuration } from '../base/duration.js';
import { DeadlineError, messageOf } from '../base/errors.js';
import { anySignal } from '../base/signals.js';
import { readBackupState } from '../install/backup.js';
import { ifPresent, type KubeApi, whileLeader } from '../kube/index.js';
import { BACKUP, type BackupStatus, backupStatusData } from '../reports/backups.js';
import { ConfigMap } from '../resources/core/index.js';
import { afterFailure, isDue } from './schedule.js';
import { RestoringError, type Site, takeBackup, type Taken } from './take.js';

const LOOK_EVERY_MS = SECOND;
// Long enough for another master to see that the lease is free.
const STAND_BACK_MS = 3 * SECOND;
const BACKUP_WITHIN_MS = 10 * MINUTE;
const AWS_PATIENCE_MS = 15 * SECOND;

export interface RunOptions extends Site {
  readonly clock: Clock;
  readonly log: Logger;
  /** Its name in the lease. */
  readonly identity: string;
  /** The name of its master. */
  readonly node: string;
  /** AWS's own, if absent. */
  readonly endpoint?: string;
  /** Those of the machine's role, if absent. */
  readonly credentials?: Credentials;
  readonly signal: AbortSignal;
}

/** Takes backups whenever it holds the lease, until the signal aborts. A failure may be this master's alone, so it then gives way. */
export async function runBackups(options: RunOptions): Promise<void> {
  const { api, clock, log, identity, signal } = options;
  const onError = (error: unknown): void => void (signal.aborted || log.warn(messageOf(error)));
  while (!signal.aborted) {
    await whileLeader({ ...BACKUP, api, clock, identity, signal, onError }, (term) =>
      leadUntilFailure(options, term),
    ).catch(onError);
    await pause(clock, STAND_BACK_MS, signal).catch(() => undefined);
  }
}

async function leadUntilFailure(options: RunOptions, term: AbortSignal): Promise<void> {
  const { api, clock, log, node } = options;
  for (; ; await pause(clock, LOOK_EVERY_MS, term)) {
    const state = await readBackupState(api);
    if (!isDue(state, clock.now())) continue;
    let taken: Taken;
    try {
      taken = await attempt(options, term);
    } catch (error) {
      term.throwIfAborted();
      const message = `On ${node}: ${explain(error)}`;
      const isRestoring = error instanceof RestoringError;
      log[isRestoring ? 'info' : 'error'](message);
      return publish(api, afterFailure(state, { at: clock.now(), message, isRestoring }));
    }
    const { id, takenAt, bytes } = taken;
    log.info({ id, bytes, ms: Math.round(clock.now() - takenAt) }, 'Stored a backup');
    await publish(api, { last: { id, takenAt, request: state.request } });
  }
}

/** It connects afresh each time, since the master may have been given its role since the last. */
async function attempt(options: RunOptions, term: AbortSignal): Promise<Taken> {
  const { clock, log, settings, endpoint, credentials } = options;
  const onCall = (line: string): void => log.debug(line);
  const connection = await connectAws({ region: settings.region, endpoint, credentials, clock, onCall });
  const deadline = new AbortController();
  const late = new DeadlineError(`The backup took more than ${formatDuration(BACKUP_WITHIN_MS)}.`);
  const cancel = clock.after(BACKUP_WITHIN_MS, () => deadline.abort(late));
  // It also breaks off an upload, which could otherwise land after the next leader's.
  const signal = anySignal(term, deadline.signal);
  try {
    signal.throwIfAborted();
    return await takeBackup(options, connection.aws.with({ patienceMs: AWS_PATIENCE_MS, signal }), signal);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    cancel();
    deadline.abort();
    connection.close();
  }
}

/** The usual words speak to someone at a terminal, about their own credentials. */
function explain(error: unknown): string {
  if (hasCode(error, 'CredentialsProviderError'))
    return 'The master has no IAM role, or its metadata service does not answer.';
  return isDenied(error) ? `AWS refused the master's role. ${messageOf(error)}` : messageOf(error);
}

async function publish(api: KubeApi, status: BackupStatus): Promise<void> {
  const data = backupStatusData(status);
  const patched = await ifPresent(api.patch(ConfigMap, BACKUP, { merge: { data } }));
  if (!patched) await api.create(ConfigMap, { metadata: BACKUP, data });
}
