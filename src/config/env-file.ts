import { parse } from 'dotenv';
import { faultAt } from './text-file.js';

export interface Assignment {
  readonly value: string;
  readonly line: number;
}

const ASSIGNMENT = /^\s*(?:export\s+)?([\w.-]+)(?:\s*=|:\s)\s*(.*)$/s;
const OURS = /^(KUBE_?UP|AWS)_/i;

/**
 * The variables of a .env file that concern us; other programs may keep theirs in it too. dotenv reads each value,
 * but alone it would drop a broken line, or cut a value short, in silence.
 */
export function parseEnvFile(text: string, file: string): Map<string, Assignment> {
  const found = new Map<string, Assignment>();
  for (const { statement, name, written, line } of statementsOf(text, file)) {
    if (!OURS.test(name)) continue;
    const doubt = doubtAbout(written.trim());
    if (doubt) throw faultAt(file, line, `${name} ${doubt}.`, 'Write the value itself, in plain single quotes.');
    const value = parse(statement)[name] ?? '';
    const earlier = found.get(name);
    if (earlier && earlier.value !== value) {
      throw faultAt(file, line, `${name} is already set on line ${earlier.line}.`, 'Keep one of them.');
    }
    found.set(name, { value, line });
  }
  return found;
}

interface Statement {
  readonly statement: string;
  readonly name: string;
  readonly written: string;
  readonly line: number;
}

// No message quotes a line, since it may hold a secret.
function* statementsOf(text: string, file: string): Generator<Statement> {
  const lines = text.split('\n');
  for (let first = 0, next = 1; first < lines.length; first = next++) {
    const opening = lines[first] ?? '';
    if (/^\s*(#|$)/.test(opening)) continue;
    const [, name, written = ''] = ASSIGNMENT.exec(opening) ?? [];
    if (!name) throw faultAt(file, first + 1, 'this line is no assignment.', 'Write NAME=value, or start it with #.');
    const quote = /^['"`]/.exec(written)?.[0];
    if (quote && !written.includes(quote, 1)) {
      while (next < lines.length && !lines[next]?.includes(quote)) next++;
      const closing = lines[next++];
      // The quote that was found may open another line's value.
      const isClosed = closing !== undefined && /^\s*(#.*)?$/.test(closing.slice(closing.indexOf(quote) + 1));
      if (!isClosed || OURS.test(name)) {
        throw faultAt(file, first + 1, `the quote after ${name} is not closed.`);
      }
    }
    yield { statement: opening, name, written, line: first + 1 };
  }
}

function doubtAbout(written: string): string | undefined {
  const quoted = /^(['"`])(.*?)\1\s*(#.*)?$/.exec(written);
  if (!quoted && /^['"`]/.test(written)) return 'goes on after its closing quote';
  if (quoted?.[1] === "'") return undefined;
  const value = quoted?.[2] ?? written.replace(/(^|\s)#.*/, '');
  if (/^[\u2018\u201c]/.test(value)) return 'starts with a curly quote';
  if (/\$[\w{(]/.test(value)) return 'holds a $, and kube-up expands no variables';
  if (quoted && /\\[nr]/.test(value)) return 'holds \\n or \\r, which double quotes turn into a line break';
  if (!quoted && value.includes('#')) return 'holds a #, which may or may not start a comment';
  return undefined;
}
