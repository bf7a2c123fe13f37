import {
  type Changes,
  type Details,
  type FromPage,
  REFUSED,
  type Row,
  type Subject,
  type Summary,
  type Tables,
  type ToPage,
  type Update,
} from '../protocol.js';
import { accept, secretsFor } from './secrets.js';

const RETRY_MS = 1000;
// The server sends something every second.
const SILENCE_MS = 6000;

export type Rows = { readonly [Name in keyof Tables]: ReadonlyMap<string, Tables[Name]> };

export interface PageState {
  readonly link: 'opening' | 'open' | 'lost' | 'locked';
  /** When the last update came. */
  readonly heardAt: number;
  readonly rows: Rows;
  readonly summary?: Summary;
  readonly details?: Details;
}

const NO_ROWS: Rows = { servers: new Map(), nodes: new Map(), fleets: new Map(), ended: new Map(), history: new Map() };

function changed<T extends Row>(rows: ReadonlyMap<string, T>, changes?: Changes<T>): ReadonlyMap<string, T> {
  if (!changes) return rows;
  const next = new Map(rows);
  for (const key of changes.drop) next.delete(key);
  for (const row of changes.put) next.set(row.key, row);
  return next;
}

const updated = (rows: Rows, { tables }: Update): Rows => ({
  servers: changed(rows.servers, tables.servers),
  nodes: changed(rows.nodes, tables.nodes),
  fleets: changed(rows.fleets, tables.fleets),
  ended: changed(rows.ended, tables.ended),
  history: changed(rows.history, tables.history),
});

/** Keeps the page's state in step with the server, and dials again for as long as the page is open. */
export class Connection {
  state: PageState = { link: 'opening', heardAt: 0, rows: NO_ROWS };
  onChange: (state: PageState) => void = () => undefined;
  private socket: WebSocket | undefined;
  /** The last run of the command that we have heard of. */
  private run = '';
  private isWelcome = false;
  private subject: Subject | null = null;
  private timer = 0;

  constructor() {
    void this.dial();
  }

  /** Asks for the details of this, in place of any other's. */
  open(subject: Subject | null): void {
    this.subject = subject;
    this.set({ details: undefined });
    if (this.isWelcome) this.send({ type: 'open', subject });
  }

  /**
   * Another user may listen on the port while the command is away, and hold our socket until it is back. So a socket
   * gets only secrets from before it was opened: a run that existed by then has the port to itself.
   */
  private async dial(): Promise<void> {
    const { run } = this;
    const secrets = await secretsFor(run);
    const socket = (this.socket = new WebSocket(`ws://${location.host}/live`));
    socket.onmessage = ({ data }) => this.hear(JSON.parse(data as string) as ToPage, secrets);
    socket.onclose = ({ code }) => {
      const mayResume = this.run !== run && this.state.summary !== undefined;
      this.lose(code === REFUSED && !mayResume ? 'locked' : 'lost');
    };
    this.after(SILENCE_MS, () => this.lose('lost'));
  }

  private hear(message: ToPage, secrets: readonly string[]): void {
    this.after(SILENCE_MS, () => this.lose('lost'));
    if (message.type === 'challenge') {
      this.run = message.run;
      this.send({ type: 'secrets', secrets });
    } else if (message.type === 'welcome') {
      if (!accept(message)) return this.lose('locked');
      this.isWelcome = true;
      this.send({ type: 'open', subject: this.subject });
    } else if (this.isWelcome) {
      const { link, rows, summary, details } = this.state;
      this.set({
        link: 'open',
        heardAt: Date.now(),
        rows: updated(link === 'open' ? rows : NO_ROWS, message),
        summary: message.summary ?? summary,
        details: message.details ?? details,
      });
    }
  }

  private lose(link: 'lost' | 'locked'): void {
    this.hangUp();
    this.set({ link });
    this.after(RETRY_MS, () => void this.dial());
  }

  private hangUp(): void {
    this.isWelcome = false;
    if (!this.socket) return;
    this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
  }

  private send(message: FromPage): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
  }

  private after(ms: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(action, ms);
  }

  private set(change: Partial<PageState>): void {
    this.state = { ...this.state, ...change };
    this.onChange(this.state);
  }
}
