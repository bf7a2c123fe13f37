// What the page and its server say to each other over a WebSocket. The page is built from this file too.
import type { EndedServerReport, FleetReport, Problem, ScalerDecision, ServerReport } from '../reports/types.js';

/** The close code for a page that has no right secret. */
export const REFUSED = 4401;

/** What a run's secret is the HMAC of. With the port in it, a listener on one port cannot pass on another's question. */
export const secretSubject = (port: string | number, run: string): string => `${port} ${run}`;

export interface Row {
  /** Unique in its table. Of an object, its name as people write it. */
  readonly key: string;
}

/** The states that a cell tells apart. */
export const PHASES = ['allocated', 'reserved', 'ready', 'starting', 'failed', 'stopping'] as const;
export type Phase = (typeof PHASES)[number];

export interface Badge {
  readonly text: string;
  readonly tone: 'good' | 'busy' | 'bad' | 'plain';
}

export interface ServerRow extends Row, ServerReport {
  readonly phase: Phase;
  /** Each as `key=value`. */
  readonly labels: readonly string[];
}

export interface Share {
  readonly free: number;
  readonly allocatable: number;
}

export interface NodeRow extends Row {
  readonly role: 'master' | 'minion';
  readonly group: string | null;
  readonly instanceType: string;
  readonly spot: boolean;
  readonly zone: string | null;
  readonly address: string | null;
  readonly badge: Badge;
  /** Null unless every pod is known. A master has no ports for games. */
  readonly room: { readonly ports: Share | null; readonly cpuMillis: Share; readonly memoryBytes: Share } | null;
}

export interface FleetRow extends Row, FleetReport {
  readonly badge: Badge;
  /** How many servers it has, of any template. */
  readonly servers: number;
  readonly autoscaler: string | null;
}

export type EndedRow = Row & Omit<EndedServerReport, 'log' | 'noLog' | 'container'>;

/** Null stands for unknown. */
export interface Totals {
  readonly matches: number | null;
  readonly ready: number | null;
  /** In the last minute. */
  readonly refused: number | null;
  readonly nodes: number | null;
}

export interface Sample extends Row, Totals {
  /** Milliseconds since the epoch. */
  readonly at: number;
}

export interface Tables {
  readonly servers: ServerRow;
  readonly nodes: NodeRow;
  readonly fleets: FleetRow;
  readonly ended: EndedRow;
  readonly history: Sample;
}

export interface Action {
  readonly what: string;
  readonly command: string;
}

export interface Cost {
  readonly usdPerHour: number | null;
  /** What it covers, or why it is unknown. */
  readonly note: string;
}

export interface Staleness {
  /** When the data was last known to be current. */
  readonly since: number;
  readonly why: string;
}

export interface Summary {
  readonly cluster: string;
  readonly place: string;
  /** The only one that is shown. */
  readonly namespace: string | null;
  /** Whether the nodes, fleets and servers have been read. */
  readonly isLoaded: boolean;
  readonly stale: Staleness | null;
  /** What the page cannot show, and why. */
  readonly notes: readonly string[];
  readonly totals: Totals;
  readonly cost: Cost;
  readonly problems: readonly Problem[];
  /** Null if the cluster has none. */
  readonly scaler: { readonly groups: readonly string[]; readonly decisions: readonly ScalerDecision[] } | null;
  readonly actions: Readonly<Record<'example' | 'apply' | 'grow' | 'autoscale', Action>>;
}

export const SUBJECT_KINDS = ['server', 'ended', 'node', 'fleet'] as const;

/** What can be opened. */
export interface Subject extends Row {
  readonly kind: (typeof SUBJECT_KINDS)[number];
}

export interface Fact {
  readonly name: string;
  readonly value: string;
  /** Whether the value is a time, which the page shows in its own zone. */
  readonly isTime?: boolean;
  readonly link?: Subject;
}

export interface Log {
  readonly title: string;
  readonly lines: readonly string[];
  /** How many lines came before these. */
  readonly dropped: number;
  /** Whether it is followed, or why there is none. */
  readonly note: string;
}

export interface EventRow extends Row {
  readonly at: string;
  readonly isWarning: boolean;
  readonly reason: string;
  readonly message: string;
  readonly count: number;
}

export interface Description {
  readonly title: string;
  readonly badge: Badge;
  readonly message: string | null;
  readonly facts: readonly Fact[];
  readonly labels: readonly string[];
  readonly actions: readonly Action[];
}

export interface Details extends Description {
  readonly subject: Subject;
  /** Newest first, or why there are none. */
  readonly events: readonly EventRow[] | string;
  readonly log: Log | null;
}

export interface Changes<T> {
  readonly put: readonly T[];
  readonly drop: readonly string[];
}

/** What has changed since the last one. The first on a connection has everything. */
export interface Update {
  readonly type: 'update';
  readonly tables: { readonly [Name in keyof Tables]?: Changes<Tables[Name]> };
  readonly summary?: Summary;
  readonly details?: Details;
}

export type ToPage =
  | { readonly type: 'challenge'; readonly run: string }
  /** With `resumeKey`, a page that stays open works out the secret of the next run. */
  | { readonly type: 'welcome'; readonly secret: string; readonly resumeKey: string }
  | Update;

export type FromPage =
  | { readonly type: 'secrets'; readonly secrets: readonly string[] }
  | { readonly type: 'open'; readonly subject: Subject | null };
