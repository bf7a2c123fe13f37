export interface KeptBackups {
  readonly bucket: string;
  /** The SSM parameter with the key that opens them. Null if that key is lost. */
  readonly keyParameter: string | null;
}

export interface StoredBackup {
  /** Such as `20270131-134500-123`: its time in UTC. */
  readonly id: string;
  /** RFC 3339. */
  readonly takenAt: string;
  readonly bytes: number;
  /** Such as `s3://BUCKET/backups/ID.age`. */
  readonly url: string;
}

/** What the cluster held when a backup was taken. */
export interface BackupSummary {
  readonly fleets: readonly { readonly name: string; readonly namespace: string; readonly size: number }[];
  readonly matches: number;
  /** Masters and minions. */
  readonly nodes: number;
}

/** A backup that has been downloaded and checked. */
export interface BackupReport extends StoredBackup {
  readonly kubernetesVersion: string;
  readonly summary: BackupSummary;
}
