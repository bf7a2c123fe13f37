import * as yaml from 'yaml';
import { pasteFaultIn } from '../../base/pasted.js';
import { LIMITS } from '../defaults.js';
import type { Source } from './source.js';

/** The parser's memory grows with the tokens of one document, and its time with those of the file. */
export const MOST_TOKENS = { document: 300_000, file: 1_200_000 } as const;
const MOST_DOCUMENTS = 50_000;

// kubectl refuses control characters, and takes U+0085, U+2028 and U+2029 for line ends.
const UNPRINTABLE = /[^\t\n\r -~\u00a0-\u2027\u202a-\ufffd]/;
const MARKERS: readonly string[] = [yaml.CST.DOCUMENT, yaml.CST.SCALAR, yaml.CST.FLOW_END];

/** Each document's tree in turn, so that only one is held. Every scalar in it is still text. */
export function* yamlTrees(source: Source): Generator<yaml.ParsedNode | null> {
  checkCharacters(source);
  checkSize(source);
  // The library's own check for repeated keys takes quadratic time.
  const composer = new yaml.Composer({ schema: 'failsafe', resolveKnownTags: false, merge: false, uniqueKeys: false });
  for (const { errors, contents } of composer.compose(shallowTokens(source))) {
    const [error] = errors;
    if (error) throw source.fault(error.pos[0], ...explain(error, source));
    yield contents;
  }
  const [stray] = composer.streamInfo().errors;
  if (stray) throw source.fault(stray.pos[0], ...explain(stray, source));
}

function explain({ code, message, pos }: yaml.YAMLError, source: Source): readonly [cause: string, remedy?: string] {
  const line = source.text.split('\n', source.lineAt(pos[0])).at(-1) ?? '';
  if (code === 'TAB_AS_INDENT') return ['a tab indents this line.', 'Indent with spaces.'];
  return pasteFaultIn(line) ?? [`${message}.`];
}

function checkCharacters(source: Source): void {
  const at = source.text.search(UNPRINTABLE);
  if (at < 0) return;
  const code = source.text.charCodeAt(at).toString(16).toUpperCase().padStart(4, '0');
  const remedy = `Delete it, or write it as \\u${code} between double quotes.`;
  throw source.fault(at, `this holds the invisible character U+${code}.`, remedy);
}

/** The lexer alone keeps nothing, so too much is refused before any of it is built. */
function checkSize(source: Source): void {
  let [offset, inFile, inDocument, documents, brackets] = [0, 0, 0, 0, 0];
  for (const lexeme of new yaml.Lexer().lex(source.text)) {
    if (MARKERS.includes(lexeme)) continue;
    if (lexeme === '[' || lexeme === '{') source.checkDepth(offset, ++brackets);
    else if (lexeme === ']' || lexeme === '}') brackets--;
    // The parser takes a long text apart line by line.
    const tokens = lexeme.length > 1 ? lexeme.split('\n', MOST_TOKENS.document + 1).length : 1;
    const startsDocument = lexeme === '---' && source.text[offset - 1] === '\n';
    if ((startsDocument || lexeme === '...') && ++documents > MOST_DOCUMENTS) {
      throw source.fault(
        offset,
        `the file passes the limit of ${MOST_DOCUMENTS} documents here.`,
        'Split it into several files.',
      );
    }
    inDocument = startsDocument ? 0 : inDocument + tokens;
    inFile += tokens;
    if (inDocument > MOST_TOKENS.document) throw tooMany('document', 'Split it with --- lines, or write it as JSON.');
    if (inFile > MOST_TOKENS.file) throw tooMany('file', 'Split it into several files.');
    offset += lexeme.length;
  }
  function tooMany(part: keyof typeof MOST_TOKENS, remedy: string): Error {
    const limit = `${MOST_TOKENS[part]} YAML tokens (words, punctuation, gaps and line ends)`;
    return source.fault(offset, `the ${part} passes the limit of ${limit} here.`, remedy);
  }
}

/** Stops at the nesting limit, before anything recursive sees the text, and after the first syntax error. */
function* shallowTokens(source: Source): Generator<yaml.CST.Token> {
  const parser = new yaml.Parser();
  for (const lexeme of new yaml.Lexer().lex(source.text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return yield* parser.end();
    }
    const { stack } = parser;
    if (stack.length > LIMITS.nesting) source.checkDepth(parser.offset, stack.filter(yaml.CST.isCollection).length);
  }
  yield* parser.end();
}
