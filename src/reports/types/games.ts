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

/** What is remembered of a server that has ended. */
export interface EndedServerReport {
  readonly name: string;
  readonly namespace: string;
  readonly fleet: string | null;
  readonly node: string | null;
  /** `finished` if the game ended by itself, and `removed` if an idle server was taken away, as by a scale-down. */
  readonly outcome: 'failed' | 'finished' | 'removed';
  /** Its state just before, such as `Allocated`. */
  readonly lastState: string | null;
  /** The cause in one word, such as `GameExited` or `OOMKilled`, and in a sentence. */
  readonly reason: string;
  readonly message: string;
  readonly exitCode: number | null;
  readonly createdAt: string;
  readonly endedAt: string;
  /** Whose log and exit code these are. */
  readonly container: string | null;
  /** The last lines, as the game printed them. If they could not be read, `noLog` says why. */
  readonly log: string | null;
  readonly noLog: string | null;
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

/** One allocation policy of this cluster, or one cluster that is linked to it. */
export interface ClusterLink {
  /** `own` is the policy that names this cluster. An `incoming` link's policy is in the other, so it has only nulls here. */
  readonly direction: 'own' | 'outgoing' | 'incoming';
  /** Such as `us.us-east-1.123456789012.kube-up`: the policy's `clusterName`, or else its own name. */
  readonly cluster: string;
  /** Whose requests it sends, or for an incoming link, whose servers it gives. */
  readonly namespace: string;
  /** The one at the link's other end. */
  readonly otherNamespace: string | null;
  readonly priority: number | null;
  readonly weight: number | null;
  /** Whether the controller gets an answer from it, and if not, why. Null until it has tried. */
  readonly reachable: boolean | null;
  readonly message: string | null;
  readonly endpoints: readonly { readonly endpoint: string; readonly reachable: boolean | null }[];
  /** When the certificate from `link` ends, in RFC 3339. */
  readonly expires: string | null;
}

/** Its fields are named as in the status of a GameServerAllocation. */
export interface AllocatedServer {
  readonly gameServerName: string;
  readonly namespace: string;
  readonly address: string;
  readonly ports: readonly { readonly name: string; readonly port: number }[];
  readonly nodeName: string;
  /** `local`, or the endpoint of the cluster that has the server. */
  readonly source: string;
  /** In a multi-cluster allocation, that cluster's name in its policy. */
  readonly cluster: string | null;
  /** The clusters that may have another server for the same request, each with `NotAsked`, `ReplyLost` or `Found`. */
  readonly secondServerPossible: Readonly<Record<string, string>>;
}
