// The ConfigMap through which a command asks for a backup, and the program on the masters says how backups go.
import * as z from 'zod';
import { MINUTE } from '../base/clock.js';
import { jsonIn } from '../base/json.js';
import type { ConfigMap } from '../resources/core/index.js';
import { BACKUP_NAME, SYSTEM_NAMESPACE } from '../resources/index.js';

export const BACKUP = { namespace: SYSTEM_NAMESPACE, name: BACKUP_NAME };
export const BACKUP_EVERY_MS = 15 * MINUTE;

const status = z.object({
  /** `request` is the latest that had been made when it began. */
  last: z.object({ id: z.string(), takenAt: z.number(), request: z.int() }).optional(),
  /** Only if the latest attempt failed. `count` is of the attempts since the last backup or request. */
  failure: z
    .object({
      at: z.number(),
      message: z.string(),
      request: z.int(),
      count: z.int(),
      /** It only waits for a restore to finish. */
      isRestoring: z.boolean().optional(),
    })
    .optional(),
});

export type BackupStatus = z.infer<typeof status>;

export interface BackupState extends BackupStatus {
  /** Each request takes the next number. */
  readonly request: number;
}

export const backupStatusData = ({ last, failure }: BackupStatus): Record<string, string> => ({
  status: JSON.stringify({ last, failure }),
});

/** What is absent or spoilt reads as if nothing had happened yet. */
export function backupStateIn(configMap: ConfigMap | undefined): BackupState {
  const request = z.coerce.number().int().catch(0).parse(configMap?.data?.request);
  return { ...jsonIn(configMap?.data?.status, status), request };
}
