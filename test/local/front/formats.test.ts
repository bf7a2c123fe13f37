import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AwsError, type Query } from '../../../src/local/front/call.js';
import { filtersOf, matchesFilter } from '../../../src/local/front/query.js';
import { errorMessage, readCall, readError } from '../../../src/local/front/wire.js';
import { formatXml, items, list, parseXml } from '../../../src/local/front/xml.js';
import { jumbleOf, seeded } from '../../support/properties.js';

const text = jumbleOf([...'a0 .&=+%<>"\'é', '&lt;', '&#10;', ']]>'], 6).map((inner) => inner.trim());
const many = <T>(item: fc.Arbitrary<T>) => fc.array(item, { maxLength: 12, size: 'max' });

test('filters read back from the body of a call, past the ninth too', () => {
  const headers = { authorization: 'AWS4-HMAC-SHA256 Credential=key/20260101/us-east-1/ec2/aws4_request' };
  const property = fc.property(
    many(fc.record({ name: text, values: many(text) }, { noNullPrototype: true })),
    (filters) => {
      const fields = filters.flatMap(({ name, values }, n) => [
        `Filter.${n + 1}.Name=${encodeURIComponent(name)}`,
        ...values.map((value, m) => `Filter.${n + 1}.Value.${m + 1}=${encodeURIComponent(value)}`),
      ]);
      const { params } = readCall(headers, Buffer.from(['Action=DescribeVpcs', ...fields].join('&')));
      expect(filtersOf(params as Query)).toEqual(filters);
    },
  );
  fc.assert(property, seeded(30));
});

function globs([first, ...pattern]: string[], actual: string): boolean {
  if (first === undefined) return actual === '';
  if (first === '*') return globs(pattern, actual) || (actual !== '' && globs([first, ...pattern], actual.slice(1)));
  return actual !== '' && (first === '?' || first === actual[0]) && globs(pattern, actual.slice(1));
}

test('in a filter * and ? are wildcards, and every other character is itself', () => {
  const property = fc.property(jumbleOf([...'a.+([**?'], 3), jumbleOf([...'aa.+(['], 3), (pattern, actual) => {
    expect(matchesFilter({ name: 'tag:Name', values: [pattern] }, [actual])).toBe(globs([...pattern], actual));
  });
  fc.assert(property, seeded(1000));
});

test('a list reads back from XML as the same text, also when it has one entry or none', () => {
  const property = fc.property(fc.array(fc.record({ key: text, value: text }), { maxLength: 3 }), (tags) => {
    expect(items(parseXml(formatXml('Reply', { tagSet: list(tags) })), 'tagSet')).toEqual(tags);
  });
  fc.assert(property, seeded());
});

test("a refusal reads back from each service's envelope", () => {
  const property = fc.property(fc.constantFrom('ec2', 'sts', 'ssm'), text, (service, message) => {
    const refusal = { code: 'Invalid.NotFound', message, status: 400 };
    expect(readError(errorMessage(service, new AwsError(refusal.code, message, 400)))).toMatchObject(refusal);
  });
  fc.assert(property, seeded(50));
});
