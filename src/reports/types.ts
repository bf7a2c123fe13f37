// What the library adds to provision's reports. Plain data, printed as JSON and exported.
import type { ChangeReport, ClusterReport, NodeReport } from '../provision/reports.js';

export interface ServerReport {
  readonly name: string;
  readonly namespace: string;
  readonly fleet: string | null;
  /** As Agones names them, such as `Ready` or `Allocated`. */
  readonly state: string;
  /** Why it waits, or why it ended. */
  readonly message: string | null;
  readonly address: string | null;
  readonly ports: readonly { readonly name: string; readonly port: number }[];
  /** The id of its minion. */
  readonly node: string | null;
}

export interface UpReport extends ChangeReport {
  /** The example game's servers, if it was asked for. */
  readonly example: readonly ServerReport[];
}

export interface FleetReport {
  readonly name: string;
  readonly namespace: string;
  /** How many servers it should have. */
  readonly size: number;
  readonly ready: number;
  /** Allocated and Reserved servers. */
  readonly matches: number;
  /** Servers of its current template. */
  readonly updated: number;
  readonly state: 'ready' | 'scaling' | 'updating' | 'stuck';
  /** What it waits for. */
  readonly message: string | null;
}

/** The counts are null on the master, and when the Kubernetes API does not answer. */
export interface NodeStatus extends NodeReport {
  readonly servers: number | null;
  readonly matches: number | null;
  /** In the default port range. 0 on a node that takes no new server. */
  readonly freePorts: number | null;
}

export interface StatusReport extends ClusterReport {
  readonly nodes: readonly NodeStatus[];
  readonly fleets: readonly FleetReport[];
  /** In the whole cluster. Null when the Kubernetes API does not answer. */
  readonly matches: number | null;
}

export interface SavedCertificate {
  readonly files: { readonly cert: string; readonly key: string; readonly ca: string };
  /** RFC 3339. */
  readonly expires: string;
  /** The allocator service's `ADDRESS:PORT`, from outside the VPC and from inside it. */
  readonly endpoint: string | null;
  readonly privateEndpoint: string | null;
}

/** A file of settings, or one document of a manifest, that has no fault. */
export interface Validated {
  /** A file, or a file and a line. */
  readonly place: string;
  readonly what: string;
}

/** One setting's value, which is null if it has none. */
export interface Explained {
  readonly value: unknown;
  /** A flag, a variable, a file and a line, `cluster` or `default`. */
  readonly from: string;
}

/** Its fields are named as in the status of a GameServerAllocation. */
export interface AllocatedServer {
  readonly gameServerName: string;
  readonly namespace: string;
  readonly address: string;
  readonly ports: readonly { readonly name: string; readonly port: number }[];
  readonly nodeName: string;
}
