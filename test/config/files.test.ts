// Properties of the readers of .env, YAML and their encodings. sources.test.ts has the cases by name.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parseEnvFile } from '../../src/config/env-file.js';
import { checkSettings } from '../../src/config/index.js';
import { parseSettingsFile } from '../../src/config/sources.js';
import { decodeText, readTextStream } from '../../src/config/text-file.js';
import { parseYaml } from '../../src/config/yaml-file.js';
import { parseManifests } from '../../src/operations/manifests/parse.js';
import { stored } from '../interfaces/stored.js';
import { damaged, jumbleOf, readOrRefuse, seeded } from '../support/properties.js';
import { SAVED_AS } from '../support/saved-text.js';

describe('text', () => {
  test('reads the same however it was saved, and wherever the stream is cut', async () => {
    const lines = fc.array(
      jumbleOf([...'a: #é語', '🎮']).map((line) => `k${line}.`),
      { minLength: 1 },
    );
    const property = fc.asyncProperty(lines, fc.constantFrom(...SAVED_AS), fc.nat(), async (written, { save }, at) => {
      const bytes = save(`${written.join('\n')}\n`);
      async function* stream() {
        yield* [bytes.subarray(0, at % bytes.length), bytes.subarray(at % bytes.length)];
      }
      const read = (await readTextStream(stream(), 'file')).split('\n').map((line) => line.trimEnd());
      expect(read.filter((line) => line.startsWith('k'))).toEqual(written);
    });
    await fc.assert(property, seeded());
  });

  test('any bytes give text with plain line feeds and no NUL, or the line that is wrong', () => {
    const bytes = fc.array(fc.constantFrom(0, 10, 13, 35, 97, 0xc3, 0xa9, 0xfe, 0xff));
    const property = fc.property(bytes, (given) => {
      expect(readOrRefuse('file', () => decodeText(Buffer.from(given), 'file')) ?? '').not.toMatch(/[\0\r]/);
    });
    fc.assert(property, seeded(300));
  });
});

describe('.env', () => {
  const value = jumbleOf([...'a1 #$"\'`\\n=:é{'], 6);
  const read = (text: string) => readOrRefuse('.env', () => parseEnvFile(text, '.env'));

  test('a value in any quotes is read as it stands or refused, and single quotes are never refused', () => {
    const quote = fc.constantFrom('', "'", '"', '`');
    const comment = fc.constantFrom('', ' ', ' # why', " # not 'this'", ' # nor "this"');
    const property = fc.property(quote, value, comment, (mark, text, after) => {
      fc.pre(mark ? !text.includes(mark) : /^[^ '"`#]( ?[^ #]|#)*$/.test(text));
      const found = read(`OTHER=1\nKUBE_UP_HOME=${mark}${text}${mark}${after}\nAWS_REGION=eu\n`);
      if (found || mark === "'") {
        expect(Object.fromEntries(found ?? [])).toEqual({
          KUBE_UP_HOME: { value: text, line: 2 },
          AWS_REGION: { value: 'eu', line: 3 },
        });
      }
    });
    fc.assert(property, seeded(1500));
  });

  test('any text gives values that it holds, or the line that is wrong', () => {
    const text = jumbleOf(['KUBE_UP_A=', 'OTHER=', 'export ', 'AWS_B: ', '\n', '\n', ...'a #"\'`\\']);
    const property = fc.property(text, (given) => {
      for (const [name, { value, line }] of read(given) ?? []) {
        expect(given.split('\n')[line - 1]).toSatisfy(
          (source: string) => source.includes(name) && source.includes(value),
        );
      }
    });
    fc.assert(property, seeded(500));
  });
});

describe('YAML', () => {
  const PIECES = [
    '\n',
    '\n  ',
    '\t',
    '- ',
    ': ',
    '? ',
    '&a ',
    '*a',
    '<<: ',
    '!!set ',
    '!x ',
    '---\n',
    ...'[]{},"\'|>#%a1',
  ];
  const text = fc.oneof(jumbleOf([...'aey01.:_- #', 'on', 'no', '0x', 'null'], 4), fc.string());
  const { data } = fc.letrec((tie) => ({
    data: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(text, fc.integer(), fc.boolean()),
      fc.array(tie('data'), { maxLength: 3 }),
      fc.dictionary(text, tie('data'), { maxKeys: 3, noNullPrototype: true }),
    ),
  }));

  test('data reads back from JSON', () => {
    const property = fc.property(data, fc.constantFrom(0, 2, '\t'), (value, indent) => {
      const [document] = parseYaml(JSON.stringify({ value }, null, indent), 'file', 'kubernetes');
      expect(document!.value).toEqual({ value });
    });
    fc.assert(property, seeded());
  });

  test.each(['text', 'kubernetes'] as const)('any text is read as %s, or refused with its line', (dialect) => {
    const property = fc.property(jumbleOf(PIECES), (given) => {
      const documents = readOrRefuse('file', () => parseYaml(given, 'file', dialect)) ?? [];
      for (const document of documents) expect(document.lineOf(['a', 0])).toBeLessThanOrEqual(given.split('\n').length);
    });
    fc.assert(property, seeded(300));
  });

  test.each([
    { what: 'settings file', text: stored('kube-up.yaml'), read: (text: string) => parseSettingsFile(text, 'file') },
    {
      what: 'manifest',
      text: stored('resources.yaml').split('---\n')[0]!,
      read: (text: string) => parseManifests([{ name: 'file', text }]),
    },
  ])('a damaged $what is read, or refused with its line', ({ text, read }) => {
    const property = fc.property(damaged(text, jumbleOf(PIECES, 1)), (given) => {
      readOrRefuse('file', () => read(given));
    });
    fc.assert(property, seeded(50));
  });

  test('settings mean the same in a file and as the text of flags', () => {
    const word = fc.stringMatching(/^[a-z0-9][a-z0-9.=-]{0,4}$/);
    const settings = fc.record({
      minions: fc.nat(998),
      spot: fc.boolean(),
      reservedPorts: fc.array(fc.integer({ min: 1, max: 65535 }).map(String)),
      tags: fc.dictionary(
        word.filter((key) => !key.includes('=')),
        word,
        { noNullPrototype: true },
      ),
    });
    const property = fc.property(settings, (given) => {
      const { minions, spot, reservedPorts, tags } = given;
      const pairs = Object.entries(tags).map((pair) => pair.join('='));
      const flags = {
        minions: `${minions}`,
        spot: `${spot}`,
        reservedPorts: reservedPorts.join(),
        tags: pairs.join(', '),
      };
      expect(checkSettings(flags)).toEqual(given);
      expect(parseSettingsFile(stringify(given), 'file')).toEqual(given);
    });
    fc.assert(property, seeded(50));
  });
});
