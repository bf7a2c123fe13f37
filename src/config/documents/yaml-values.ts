import { isUtf8 } from 'node:buffer';
import * as yaml from 'yaml';
import { STRAY, STRAY_CHARACTER } from '../../base/pasted.js';
import { LIMITS } from '../defaults.js';
import { isNull, type Scalar, scalarOf } from './scalars.js';
import type { Document, Source } from './source.js';

/** `text` leaves every scalar as it was written. `kubernetes` types them as kubectl does. */
export type Dialect = 'text' | 'kubernetes';

type Node = yaml.ParsedNode | null;

/** What an alias stands for, and what it adds each time. */
interface Anchored {
  readonly value: unknown;
  readonly values: number;
  readonly characters: number;
  readonly levels: number;
}

const STANDARD = 'tag:yaml.org,2002:';
const TYPES: Readonly<Record<string, (value: Scalar) => boolean>> = {
  [`${STANDARD}null`]: (value) => value === null,
  [`${STANDARD}bool`]: (value) => typeof value === 'boolean',
  [`${STANDARD}int`]: Number.isInteger,
  [`${STANDARD}float`]: (value) => typeof value === 'number',
};
const NO_ENTRIES = new Map<string, number>();
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

const startOf = (node: Node): number => node?.range[0] ?? 0;

/** Turns one document's tree into plain values. */
export class YamlValues {
  /** An anchor stands for nothing while its own node is being read. */
  private readonly anchors = new Map<string, Anchored | undefined>();
  private readonly warnings: string[] = [];
  private aliases = 0;
  private deepest = 0;

  constructor(
    private readonly source: Source,
    private readonly dialect: Dialect,
  ) {}

  document(root: Node): Document {
    return this.source.document(this.read(root, 0), startOf(root), this.warnings);
  }

  private read(node: Node, depth: number): unknown {
    if (!node) return null;
    if (yaml.isAlias(node)) return this.alias(node, depth);
    if (!node.anchor) return this.content(node, depth);
    const { source, deepest } = this;
    const { values, characters } = source;
    this.anchors.set(node.anchor, undefined);
    this.deepest = depth;
    const value = this.content(node, depth);
    const size = { values: source.values - values, characters: source.characters - characters };
    if (!this.anchors.get(node.anchor)) this.anchors.set(node.anchor, { value, ...size, levels: this.deepest - depth });
    this.deepest = Math.max(deepest, this.deepest);
    return value;
  }

  private alias(alias: yaml.Alias.Parsed, depth: number): unknown {
    const { source } = this;
    const at = startOf(alias);
    if (++this.aliases > LIMITS.aliases) throw source.fault(at, `a document may hold ${LIMITS.aliases} aliases.`);
    const anchored = this.anchors.get(alias.source);
    if (!anchored && this.anchors.has(alias.source)) throw source.fault(at, `the alias *${alias.source} holds itself.`);
    if (!anchored) {
      throw source.fault(at, `no &${alias.source} comes before this alias.`, 'If it is text, put it in quotes.');
    }
    source.count(at, anchored.values, anchored.characters);
    this.reach(at, depth + anchored.levels);
    return anchored.value;
  }

  private reach(at: number, depth: number): void {
    this.deepest = Math.max(this.deepest, depth);
    this.source.checkDepth(at, depth);
  }

  private content(node: Exclude<yaml.ParsedNode, yaml.Alias.Parsed>, depth: number): unknown {
    const { source } = this;
    const at = startOf(node);
    if (node.tag && node.tag !== '!' && !node.tag.startsWith(STANDARD)) {
      throw source.fault(at, `Unresolved tag: ${node.tag}.`, 'If it is text, put it in quotes.');
    }
    source.count(at, 1);
    if (yaml.isScalar(node)) return this.scalar(node);
    this.reach(at, depth + 1);
    if (yaml.isMap(node)) return this.map(node, depth + 1);
    const list = node.items.map((item) => this.read(item, depth + 1));
    if (list.length > 0) source.offsets.set(list, node.items.map(startOf));
    return list;
  }

  private map({ items }: yaml.YAMLMap.Parsed, depth: number): object {
    const { source } = this;
    const entries: [string, unknown][] = [];
    const offsets = new Map<string, number>();
    const written = new Set<string>();
    for (const { key, value } of items) {
      const at = startOf(key);
      if (yaml.isScalar(key) && key.source === '<<' && key.type === 'PLAIN') {
        // To kubectl a merge overrides the keys above it, and the first map of a list wins.
        for (const merged of [this.read(value, depth - 1)].flat().reverse()) {
          const places = source.offsets.get(merged);
          if (!(places instanceof Map)) throw source.fault(at, '<< takes a map, or a list of maps.');
          for (const entry of Object.entries(merged as object)) entries.push(entry);
          for (const [name, place] of places) offsets.set(name, place);
        }
        continue;
      }
      const name = this.key(key);
      if (written.has(name)) throw source.repeatedKey(at, name);
      written.add(name);
      offsets.set(name, at);
      entries.push([name, this.read(value, depth)]);
    }
    const map = Object.fromEntries(entries);
    source.offsets.set(map, offsets.size > 0 ? offsets : NO_ENTRIES);
    return map;
  }

  /** A key stays as it was written, though kubectl would respell `on` or `1.10`. */
  private key(key: Node): string {
    const { source } = this;
    const at = startOf(key);
    const aliased = yaml.isAlias(key) ? this.read(key, 0) : undefined;
    if (typeof aliased === 'string') return aliased;
    if (!yaml.isScalar(key)) {
      throw source.fault(at, 'a key must be plain text.', 'Fill in any {{ template }}, or put it in quotes.');
    }
    const name = this.textOf(key);
    if (key.anchor) this.read(key, 0);
    const typed = this.dialect === 'kubernetes' && key.type === 'PLAIN' && !key.tag ? scalarOf(name) : name;
    if (typed === null || `${typed}` !== name) {
      const place = `${source.file}:${source.lineAt(at)}`;
      this.warnings.push(`${place}: the key ${name} is kept, but kubectl would read it as ${typed}. Put it in quotes.`);
    }
    return name;
  }

  private textOf(scalar: yaml.Scalar.Parsed): string {
    const { source: text, type } = scalar;
    if (type === 'PLAIN' && STRAY_CHARACTER.test(text)) throw this.source.fault(startOf(scalar), ...STRAY);
    this.source.count(startOf(scalar), 0, text.length);
    return text;
  }

  private scalar(scalar: yaml.Scalar.Parsed): Scalar {
    const { source } = this;
    const { tag, type } = scalar;
    const [text, at] = [this.textOf(scalar), startOf(scalar)];
    if (tag === `${STANDARD}binary`) return this.decoded(text.replaceAll('\n', ''), at);
    const isOfType = TYPES[tag ?? ''];
    if (!isOfType && (tag || type !== 'PLAIN')) return text;
    if (this.dialect === 'text') return isNull(text) ? null : text;
    const value = scalarOf(text);
    if (isOfType?.(value) === false) throw source.fault(at, `${text} is no ${tag?.replace(STANDARD, '!!')}.`);
    if (typeof value !== 'number') return value;
    if (!Number.isFinite(value))
      throw source.fault(at, `Kubernetes has no ${text}.`, 'If it is text, put it in quotes.');
    source.checkNumber(at, text, value);
    return value;
  }

  private decoded(base64: string, at: number): string {
    const bytes = Buffer.from(base64, 'base64');
    if (BASE64.test(base64) && base64.length % 4 === 0 && isUtf8(bytes)) return bytes.toString();
    const remedy = "A Secret's data and a ConfigMap's binaryData take base64 with no tag.";
    throw this.source.fault(at, '!!binary must hold UTF-8 text, in base64.', remedy);
  }
}
