import type { KubeObject } from '../base/kube-object.js';
import { keyOf } from './api.js';

/** One of our own requests, from when it is sent until its reply is taken in. */
export interface PendingRequest {
  /** Where the log of passed versions stood when it was sent. */
  readonly since: number;
  /** How many lists had been taken in by then. */
  readonly lists: number;
}

interface Ahead<T> {
  readonly object: T;
  readonly removed: boolean;
  readonly at: number;
}

const versionMark = ({ metadata }: KubeObject): string => `${metadata.uid}@${metadata.resourceVersion}`;
const removalMark = ({ metadata }: KubeObject): string => `${metadata.uid}`;

/**
 * Decides which version of each object is the newest that we know, from the watch and from the replies to our own
 * requests. Resource versions are opaque, but a watch is in order: a reply is ahead of it until the watch delivers
 * that very version, unless it did so while the request was in flight.
 */
export class Versions<T extends KubeObject> {
  private watched = new Map<string, T>();
  private readonly ahead = new Map<string, Ahead<T>[]>();
  /** What the watch has left behind while a request was in flight, oldest first. */
  private readonly passed = new Map<string, number>();
  private readonly allPending = new Set<PendingRequest>();
  private position = 0;
  private lists = 0;

  newest(key: string): T | undefined {
    const last = this.ahead.get(key)?.at(-1);
    return last ? (last.removed ? undefined : last.object) : this.watched.get(key);
  }

  /** When the reply that has waited longest for the watch came in. */
  get oldestUnconfirmed(): number {
    let oldest = Infinity;
    for (const [first] of this.ahead.values()) oldest = Math.min(oldest, first?.at ?? Infinity);
    return oldest;
  }

  beginRequest(): PendingRequest {
    const pending = { since: this.position, lists: this.lists };
    this.allPending.add(pending);
    return pending;
  }

  endRequest(pending: PendingRequest): void {
    this.allPending.delete(pending);
    const [oldest] = this.allPending;
    for (const [mark, position] of this.passed) {
      if (oldest && position >= oldest.since) break;
      this.passed.delete(mark);
    }
  }

  /** Takes in a reply. Returns false if it crossed a list, so that only a fresh read can tell which is newer. */
  replied(pending: PendingRequest, object: T, removed: boolean, at: number): boolean {
    const key = keyOf(object.metadata);
    const watched = this.watched.get(key);
    const ahead = this.ahead.get(key) ?? [];
    if (this.passed.has(removalMark(object))) return true;
    if (removed) {
      const known = [watched, ...ahead.map((entry) => entry.object)];
      if (!known.some((other) => other?.metadata.uid === object.metadata.uid)) return true;
    } else {
      const mark = versionMark(object);
      if (this.passed.has(mark) || (watched && versionMark(watched) === mark)) return true;
      const isNews = (entry: Ahead<T>): boolean =>
        entry.removed ? entry.object.metadata.uid !== object.metadata.uid : versionMark(entry.object) !== mark;
      if (!ahead.every(isNews)) return true;
    }
    this.ahead.set(key, [...ahead, { object, removed, at }]);
    return pending.lists === this.lists;
  }

  /** Takes in an event of the watch. */
  observed(object: T, removed: boolean): void {
    const key = keyOf(object.metadata);
    const before = this.watched.get(key);
    if (before) this.pass(versionMark(before));
    if (removed) {
      this.pass(removalMark(object));
      this.watched.delete(key);
    } else {
      this.watched.set(key, object);
    }
    const { uid, resourceVersion } = object.metadata;
    this.keep(key, (entry) => {
      const { metadata } = entry.object;
      return metadata.uid !== uid || (!removed && (entry.removed || metadata.resourceVersion !== resourceVersion));
    });
  }

  /** The replies now held, for one key or all. Whatever is read after this is at least as new. */
  held(key?: string): ReadonlySet<unknown> {
    return new Set(key === undefined ? [...this.ahead.values()].flat() : this.ahead.get(key));
  }

  /** The version that the watch has reached. */
  watchedAt(key: string): T | undefined {
    return this.watched.get(key);
  }

  /** Starts again from a list. Returns the keys that may have changed, and those with a reply that crossed it. */
  listed(items: readonly T[], older: ReadonlySet<unknown>): { touched: Set<string>; doubtful: string[] } {
    const touched = new Set([...this.watched.keys(), ...this.ahead.keys()]);
    this.watched = new Map(items.map((item) => [keyOf(item.metadata), item]));
    for (const key of this.watched.keys()) touched.add(key);
    for (const key of this.ahead.keys()) this.forget(key, older);
    this.lists++;
    return { touched, doubtful: [...this.ahead.keys()] };
  }

  forget(key: string, replies: ReadonlySet<unknown>): void {
    this.keep(key, (entry) => !replies.has(entry));
  }

  private keep(key: string, isNeeded: (entry: Ahead<T>) => boolean): void {
    const kept = this.ahead.get(key)?.filter(isNeeded);
    if (kept?.length) this.ahead.set(key, kept);
    else this.ahead.delete(key);
  }

  private pass(mark: string): void {
    if (this.allPending.size === 0) return;
    this.passed.delete(mark);
    this.passed.set(mark, this.position++);
  }
}
