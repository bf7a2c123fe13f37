// One page that has been let in. It is sent only what has changed since it was last sent something.
import { isDeepStrictEqual } from 'node:util';
import type { WebSocket } from 'ws';
import type { Opened } from './opened.js';
import type { Rows } from './overview.js';
import type { Changes, Details, Row, Summary, Tables, Update } from './protocol.js';

export interface Snapshot {
  readonly rows: Rows;
  readonly summary: Summary;
}

const TABLES = ['servers', 'nodes', 'fleets', 'ended', 'history'] as const satisfies (keyof Tables)[];

// Control characters but for tab and newline, and the marks that turn text around.
const UNSEEN = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

/** Such a character is shown as its escape, so that it can neither hide text nor steer a terminal once pasted. */
const visible = (_key: string, value: unknown): unknown =>
  typeof value === 'string'
    ? value.replace(UNSEEN, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`)
    : value;

function changesBetween(before: readonly Row[], after: readonly Row[]): Changes<Row> | undefined {
  if (before === after) return undefined;
  const left = new Map(before.map((row) => [row.key, row]));
  const put = after.filter((row) => {
    const old = left.get(row.key);
    left.delete(row.key);
    return old !== row && !isDeepStrictEqual(old, row);
  });
  return put.length + left.size > 0 ? { put, drop: [...left.keys()] } : undefined;
}

const ifChanged = <T>(before: T | undefined, after: T): T | undefined =>
  isDeepStrictEqual(before, after) ? undefined : after;

export class Viewer {
  private sent: Snapshot | undefined;
  private opened: Opened | undefined;
  private sentDetails: Details | undefined;

  constructor(private readonly socket: WebSocket) {}

  open(opened: Opened | undefined): void {
    this.opened?.close();
    [this.opened, this.sentDetails] = [opened, undefined];
  }

  /** Each new snapshot is answered, if only to say that we are still here. */
  show(snapshot: Snapshot): void {
    // A page that does not keep up misses steps, and nothing piles up for it.
    if (this.socket.bufferedAmount > 0) return;
    const { sent } = this;
    const details = this.opened?.details();
    const update = {
      type: 'update',
      tables: Object.fromEntries(
        TABLES.map((name) => [name, changesBetween(sent?.rows[name] ?? [], snapshot.rows[name])]),
      ),
      summary: ifChanged(sent?.summary, snapshot.summary),
      details: ifChanged(this.sentDetails, details),
    } satisfies Update;
    if (snapshot !== sent || update.details) this.socket.send(JSON.stringify(update, visible));
    [this.sent, this.sentDetails] = [snapshot, details];
  }
}
