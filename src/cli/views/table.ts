import { type Paint, printable } from './paint.js';

type Cell = string | number | null | undefined;
export type Columns<T> = Readonly<Record<string, (row: T) => Cell>>;

/** A column with nothing in it is left out. */
export function table<T>(paint: Paint, rows: readonly T[], columns: Columns<T>): string[] {
  const filled = Object.entries(columns).flatMap(([heading, cellOf]) => {
    // A game's words with a line break in them could pass for another row.
    const cells = rows.map((row) => printable(String(cellOf(row) ?? '')).replace(/[\n\t]+/g, ' '));
    return cells.some(Boolean) ? [[heading, ...cells.map((cell) => cell || '-')]] : [];
  });
  const [head, ...body] = aligned((filled[0] ?? []).map((_, n) => filled.map((column) => column[n] ?? '')));
  return head ? [paint('bold', head), ...body] : [];
}

export function aligned(rows: readonly (readonly string[])[], indent = ''): string[] {
  const widths = (rows[0] ?? []).map((_, n) => rows.reduce((most, row) => Math.max(most, row[n]?.length ?? 0), 0));
  return rows.map((row) => (indent + row.map((cell, n) => cell.padEnd(widths[n] ?? 0)).join('  ')).trimEnd());
}

/** Joins the parts that have lines, with an empty line between them. */
export const paragraphs = (...parts: (readonly string[])[]): string[] =>
  parts.filter((part) => part.length > 0).flatMap((part, n) => (n > 0 ? ['', ...part] : part));
