import * as yaml from 'yaml';
import type { UsageError } from '../base/errors.js';
import type { FieldPath } from './check.js';
import { LIMITS } from './defaults.js';
import { faultAt } from './text-file.js';

export interface YamlDocument {
  readonly value: unknown;
  /** The line of a field, or of the nearest one above it that the file has. */
  lineOf(path: FieldPath): number;
}

/** `text` leaves every scalar as it was written. `kubernetes` types them as kubectl does. */
export type Dialect = 'text' | 'kubernetes';

type Fault = (offset: number, text: string, remedy?: string) => UsageError;

const DIALECTS: Readonly<Record<Dialect, yaml.DocumentOptions & yaml.SchemaOptions>> = {
  text: { schema: 'failsafe', customTags: ['null'] },
  kubernetes: {
    version: '1.1',
    // Kubernetes reads dates and 12:30 as text.
    customTags: (tags) =>
      tags.filter((tag) => typeof tag === 'string' || (tag.format !== 'TIME' && !tag.tag.endsWith(':timestamp'))),
  },
};

// What a web page or a word processor leaves in pasted text.
const STRAY_CHARACTER = /^[\u00a0\u200b\u2018\u201c]|[\u00a0\u200b]$|:\u00a0/;
const STRAY: [string, string] = ['this holds a curly quote or an invisible space.', 'Type the line again.'];

/** Every document that is not empty. JSON is read too. Whatever could be read in two ways is refused. */
export function parseYaml(text: string, file: string, dialect: Dialect): YamlDocument[] {
  const lines = new yaml.LineCounter();
  const lineAt = (offset: number): number => Math.max(1, lines.linePos(offset).line);
  const fault: Fault = (offset, message, remedy) => faultAt(file, lineAt(offset), message, remedy);
  // The library's own check for repeated keys takes quadratic time.
  const composer = new yaml.Composer({ ...DIALECTS[dialect], merge: true, uniqueKeys: false });

  return [...composer.compose(shallowTokens(text, lines, fault))].flatMap((document) => {
    const [error] = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
    if (error) throw fault(error.pos[0], ...explain(error, text.split('\n')[lineAt(error.pos[0]) - 1] ?? ''));
    inspect(document, fault);
    const value = valueOf(document, fault);
    return value === null ? [] : [{ value, lineOf: (path) => lineAt(offsetOf(document, path)) }];
  });
}

function explain({ code, message }: yaml.YAMLError, line: string): [cause: string, remedy?: string] {
  if (code === 'TAB_AS_INDENT') return ['a tab indents this line.', 'Indent with spaces.'];
  if (line.startsWith('```')) return ['this is a Markdown fence.', 'Delete the line.'];
  return STRAY_CHARACTER.test(line) ? STRAY : [`${message}.`];
}

/** Stops at the nesting limit, before anything recursive sees the text. */
function* shallowTokens(text: string, lines: yaml.LineCounter, fault: Fault): Generator<yaml.CST.Token> {
  const parser = new yaml.Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new yaml.Lexer().lex(text)) {
    yield* parser.next(lexeme);
    const { stack } = parser;
    if (stack.length > LIMITS.nesting && stack.filter(yaml.CST.isCollection).length > LIMITS.nesting) {
      throw fault(parser.offset, `this is nested deeper than the limit of ${LIMITS.nesting} levels.`);
    }
  }
  yield* parser.end();
}

function inspect(document: yaml.Document, fault: Fault): void {
  let aliases = 0;
  yaml.visit(document, {
    Map(_, map) {
      const seen = new Set<unknown>();
      for (const { key } of map.items) {
        if (!yaml.isScalar(key)) {
          throw fault(startOf(key), 'a key must be plain text.', 'Fill in any {{ template }}, or put it in quotes.');
        }
        if (seen.has(key.source)) throw fault(startOf(key), `the key ${key.source} is repeated.`, 'Keep one of them.');
        seen.add(key.source);
      }
    },
    Alias(_, alias, ancestors) {
      if (++aliases > LIMITS.aliases) throw fault(startOf(alias), `a document may hold ${LIMITS.aliases} aliases.`);
      if (ancestors.some((node) => yaml.isNode(node) && node.anchor === alias.source)) {
        throw fault(startOf(alias), `the alias *${alias.source} holds itself.`);
      }
    },
    Scalar(place, scalar) {
      const { source = '', value } = scalar;
      if (scalar.type !== 'PLAIN') return;
      if (STRAY_CHARACTER.test(source)) {
        throw fault(startOf(scalar), ...STRAY);
      }
      // YAML 1.1 would read the key `on` as true, and the value `.` as a number.
      if ((place === 'key' && source !== '<<') || Number.isNaN(value)) scalar.value = source;
      else if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
        throw fault(startOf(scalar), `${source} is too large to read exactly.`, 'If it is text, put it in quotes.');
      }
    },
  });
}

function valueOf(document: yaml.Document, fault: Fault): unknown {
  try {
    return document.toJS({ maxAliasCount: LIMITS.aliases + 1 });
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    throw fault(startOf(document.contents), `cannot expand this document's aliases. ${error.message}.`);
  }
}

const startOf = (node: unknown): number => (yaml.isNode(node) ? (node.range?.[0] ?? 0) : 0);

function offsetOf(document: yaml.Document, path: FieldPath): number {
  let node: unknown = document.contents;
  let offset = startOf(node);
  for (const part of path) {
    const pair = yaml.isMap(node) ? node.items.find(({ key }) => yaml.isScalar(key) && key.source === part) : undefined;
    const item: unknown = yaml.isSeq(node) && typeof part === 'number' ? node.items[part] : undefined;
    if (!pair && !item) break;
    offset = startOf(pair?.key ?? item);
    node = pair ? pair.value : item;
  }
  return offset;
}
