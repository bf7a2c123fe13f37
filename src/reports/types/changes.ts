// What the commands that change a cluster did, or would do.
import type { KeptBackups } from './backups.js';
import type { ClusterReport, Place } from './cluster.js';
import type { ClusterLink, ServerReport } from './games.js';

export interface Change {
  readonly action: 'create' | 'change' | 'delete';
  /** Such as `VPC 10.0.0.0/16` or `2 minions (t3.medium)`. */
  readonly what: string;
}

export interface Plan {
  readonly changes: readonly Change[];
  /** What the cluster costs once the plan is carried out, traffic aside. Null if the prices are unknown. */
  readonly usdPerHour: number | null;
  /** Only if a group scales itself. Then this is the cost with each such group at its max, and the above at its min. */
  readonly usdPerHourAtMax?: number | null;
  /** Only if there is more to know, such as that Kubernetes is past its end of life, or what an existing VPC blocks. */
  readonly cautions?: readonly string[];
}

/** The cluster after `up`, `grow` or `shrink`; after a dry run, as it still is. */
export interface ChangeReport extends ClusterReport {
  readonly plan: Plan;
  readonly dryRun: boolean;
  /** The steps left out because nothing boots on an emulator. */
  readonly skipped: readonly string[];
}

export interface UpReport extends ChangeReport {
  /** The example game's servers, if it was asked for. */
  readonly example: readonly ServerReport[];
}

export interface DownReport extends Place {
  /** False if there was nothing to delete. */
  readonly found: boolean;
  readonly plan: Plan;
  readonly dryRun: boolean;
  /** Only if backups were to be kept, and there are some. */
  readonly keptBackups?: readonly KeptBackups[];
}

export interface LinkReport extends Place {
  readonly other: Place;
  readonly plan: Plan;
  readonly dryRun: boolean;
  /** The policies of the link's namespace afterwards. After a dry run, as they still are. */
  readonly links: readonly ClusterLink[];
}

export interface UnlinkReport extends Place {
  /** False if there was no such link. */
  readonly found: boolean;
  readonly plan: Plan;
  readonly dryRun: boolean;
  /** What `force` could not remove, in sentences. */
  readonly left: readonly string[];
}
