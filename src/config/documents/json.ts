// kubectl reads a file that starts with `{` as JSON objects, one after another, and as YAML if that fails.
import { type Document, MOST_VALUES, type Offsets, type Source } from './source.js';

interface Token {
  readonly text: string;
  readonly at: number;
}

/** Nothing, if the text is not JSON. */
export function jsonDocuments(source: Source): Document[] | undefined {
  const { text } = source;
  if (!/^\s*\{/.test(text)) return undefined;
  const values: unknown[] = [];
  let [start, depth, seen] = [0, 0, 0];
  for (const { text: token, at } of tokensOf(text)) {
    // Before JSON.parse builds them. A value brings at most two more tokens: its key, and its closing bracket.
    if (++seen > 3 * MOST_VALUES) source.count(at, seen);
    if (token === '{' || token === '[') source.checkDepth(at, ++depth);
    else if (token === '}' || token === ']') depth--;
    if (depth > 0) continue;
    try {
      values.push(JSON.parse(text.slice(start, at + token.length)));
    } catch {
      return undefined;
    }
    start = at + token.length;
  }
  if (text.slice(start).trim()) return undefined;
  const tokens = tokensOf(text);
  const next = (): Token => tokens.next().value as Token;
  return values.map((value) => {
    const first = next();
    inspect(source, value, first, next);
    return source.document(value, first.at);
  });
}

/** Brackets, strings and other scalars. Commas and colons are JSON.parse's to check. */
function* tokensOf(text: string): Generator<Token, void> {
  const [token, inString] = [/[{}[\]"]|[^\s{}[\]",:]+/g, /\\.|"/gs];
  for (let match = token.exec(text); match; match = token.exec(text)) {
    if (match[0] === '"') {
      inString.lastIndex = token.lastIndex;
      let found = inString.exec(text);
      while (found && found[0] !== '"') found = inString.exec(text);
      token.lastIndex = found ? inString.lastIndex : text.length;
    }
    yield { text: text.slice(match.index, token.lastIndex), at: match.index };
  }
}

/** Notes where each entry is, and refuses what JSON.parse passes over: a repeated key, and a rounded number. */
function inspect(source: Source, value: unknown, first: Token, next: () => Token): void {
  source.count(first.at, 1);
  if (/^[-\d]/.test(first.text)) source.checkNumber(first.at, first.text, Number(first.text));
  if (first.text !== '[' && first.text !== '{') return;
  const entries = Object(value) as Record<string, unknown>;
  let offsets: Offsets | undefined;
  for (let token = next(); token.text !== ']' && token.text !== '}'; token = next()) {
    offsets ??= first.text === '[' ? [] : new Map();
    if (Array.isArray(offsets)) {
      inspect(source, entries[offsets.push(token.at) - 1], token, next);
      continue;
    }
    const key = JSON.parse(token.text) as string;
    if (offsets.has(key)) throw source.repeatedKey(token.at, key);
    offsets.set(key, token.at);
    inspect(source, entries[key], next(), next);
  }
  if (offsets) source.offsets.set(value, offsets);
}
