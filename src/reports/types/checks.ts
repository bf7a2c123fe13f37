// What `doctor`, `check`, `validate` and `settings` find.

/** One line of `doctor`. */
export interface Check {
  readonly name: string;
  readonly ok: boolean;
  readonly detail: string;
  readonly remedy?: string;
}

/** Null if the link was not tried, or if another broken link hides it. */
export type LinkState = 'ok' | 'broken' | null;

export interface MinionCheck {
  readonly id: string;
  readonly outcome: 'passed' | 'failed' | 'skipped';
  /** Why it was skipped, such as `it is cordoned`. */
  readonly reason: string | null;
  /** The `ADDRESS:PORT` that its game had. */
  readonly endpoint: string | null;
  readonly links: {
    /** A game starts, and talks to the SDK. */
    readonly game: LinkState;
    /** These two reach the game's port from the machine that runs the check. */
    readonly udp: LinkState;
    readonly tcp: LinkState;
    /** The game reaches pods on other nodes. */
    readonly pods: LinkState;
    readonly dns: LinkState;
    readonly allocation: LinkState;
  };
}

export interface BrokenLink {
  readonly link: 'game' | 'port' | 'pods' | 'dns' | 'allocation';
  /** The cause, for programs, such as `route-missing`. */
  readonly code: string;
  /** The ids of the machines that it affects. */
  readonly nodes: readonly string[];
  readonly message: string;
  readonly remedy: string;
}

export interface CheckReport {
  /** Whether no link is broken, and at least one minion passed. */
  readonly ok: boolean;
  readonly minions: readonly MinionCheck[];
  readonly broken: readonly BrokenLink[];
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
