import type { UsageError } from '../../base/errors.js';
import type { FieldPath } from '../check.js';
import { LIMITS } from '../defaults.js';
import { faultAt } from '../text-file.js';

export interface Document {
  readonly value: unknown;
  /** Each starts with its file and line. */
  readonly warnings: readonly string[];
  /** The line of a field, or of the nearest one above it that the file has. */
  lineOf(path: FieldPath): number;
}

/** Where each entry of a list or a map starts in the text. */
export type Offsets = number[] | Map<string, number>;

/** Of one file, counting again whatever an alias repeats. */
export const MOST_VALUES = 500_000;

const SPLIT = 'Split it into several files.';

/** One file's text as it is being read: where its values are, and how much of the limits they have used. */
export class Source {
  readonly offsets = new Map<unknown, Offsets>();
  values = 0;
  characters = 0;
  private lineStarts: Uint32Array | undefined;

  constructor(
    readonly text: string,
    readonly file: string,
  ) {}

  lineAt(offset: number): number {
    const starts = (this.lineStarts ??= lineStartsOf(this.text));
    let [low, high] = [1, starts.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  fault(offset: number, text: string, remedy?: string): UsageError {
    return faultAt(this.file, this.lineAt(offset), text, remedy);
  }

  repeatedKey(offset: number, key: string): UsageError {
    return this.fault(offset, `the key ${key} is repeated.`, 'Keep one of them.');
  }

  count(offset: number, values: number, characters = 0): void {
    this.values += values;
    this.characters += characters;
    if (this.values > MOST_VALUES) {
      throw this.fault(offset, `the file passes the limit of ${MOST_VALUES} values here.`, SPLIT);
    }
    if (this.characters > LIMITS.fileBytes) {
      throw this.fault(offset, `aliases take the file past the limit of ${LIMITS.fileBytes / 2 ** 20} MiB.`, SPLIT);
    }
  }

  checkDepth(offset: number, depth: number): void {
    if (depth <= LIMITS.nesting) return;
    throw this.fault(offset, `this is nested deeper than the limit of ${LIMITS.nesting} levels.`);
  }

  checkNumber(offset: number, written: string, value: number): void {
    if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return;
    throw this.fault(offset, `${written} is too large to read exactly.`, 'If it is text, put it in quotes.');
  }

  document(value: unknown, start: number, warnings: readonly string[] = []): Document {
    return { value, warnings, lineOf: (path) => this.lineAt(this.offsetOf(value, start, path)) };
  }

  private offsetOf(value: unknown, start: number, [part, ...rest]: FieldPath): number {
    const entries = this.offsets.get(value);
    if (part === undefined || !entries) return start;
    const offset = Array.isArray(entries) ? entries[Number(part)] : entries.get(String(part));
    return offset === undefined ? start : this.offsetOf(Reflect.get(value as object, part), offset, rest);
  }
}

function lineStartsOf(text: string): Uint32Array {
  // The pages that stay unused are never backed by memory.
  const starts = new Uint32Array(text.length + 1);
  let lines = 1;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) starts[lines++] = at + 1;
  return starts.subarray(0, lines);
}
