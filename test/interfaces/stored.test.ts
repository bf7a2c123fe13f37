// Every record, and what the first release stored on disks and in clusters, must open whole.
import { basename, dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { parseRecord as parseHandOff } from '../../src/agent/pods/hand-off.js';
import { FLAG_VARIABLES } from '../../src/cli/program.js';
import { type ClusterSettings, clusterSettingsOf, resolveSettings } from '../../src/config/index.js';
import { parseSettingsFile, settingsInEnvFile } from '../../src/config/sources.js';
import { digestOf, servedRequests } from '../../src/controller/allocation/request-ids.js';
import { parseKubeconfig } from '../../src/kube/index.js';
import { readRecord } from '../../src/local/record.js';
import { removeFromKubeconfigs } from '../../src/operations/access/user-kubeconfig.js';
import { contextNameOf } from '../../src/provision/masters/connection.js';
import { leasesIn } from '../../src/records/lease.js';
import { NEWEST_FORMAT, parseRecord, RECORD_SCHEMAS } from '../../src/records/schemas.js';
import { fleetReport } from '../../src/reports/fleets.js';
import * as resources from '../../src/resources/index.js';
import { temporaryFile } from '../support/temporary.js';
import { type PARAMETERS, stored, storedJson, storedObjects, storedRecord } from './stored.js';

const SETTINGS = storedRecord('cluster')[1].settings as ClusterSettings;

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema;
}

describe('in SSM', () => {
  type Kind = keyof typeof RECORD_SCHEMAS;
  const formats = Array.from({ length: NEWEST_FORMAT }, (_, n) => n + 1);
  const samples = [
    ...[...formats, '0.2.0']
      .flatMap((folder) => Object.entries(storedJson<typeof PARAMETERS>('ssm.json', folder)))
      .concat([storedRecord('links')], Object.entries(storedJson<typeof PARAMETERS>('ssm-own-profile.json', '0.2.0')))
      .map(([name, record]) => ({ kind: basename(name) as Kind, record })),
    ...storedJson<{ kind: Kind; record: (typeof PARAMETERS)[string] }[]>('ssm-during-changes.json', '0.2.0'),
  ].filter(({ kind }) => kind in RECORD_SCHEMAS);

  test.each(samples)(
    'a $kind record of format $record.format opens whole, and keeps its settings',
    ({ kind, record }) => {
      const opened = parseRecord<{ settings?: ClusterSettings }>(RECORD_SCHEMAS[kind] as never, {
        name: kind,
        value: JSON.stringify(record),
      })!;
      expect(opened).toMatchObject(record);
      if (record.settings) expect(resolveSettings({}, opened.settings)).toMatchObject(record.settings);
    },
  );

  test('each format has a sample', () => {
    expect([...new Set(samples.map(({ record }) => record.format))]).toEqual(formats);
  });

  /** Such as `.layout.sliced`. With a value, the fields that it has; without one, those that the schema names. */
  function fieldsOf(schema: Schema | undefined, value?: unknown): string[] {
    if (schema?.items) return ((value ?? [undefined]) as unknown[]).flatMap((item) => fieldsOf(schema.items, item));
    const { properties } = schema ?? {};
    return Object.keys(properties ? (value ?? properties) : {}).flatMap((key) =>
      ['', ...fieldsOf(properties![key], (value as Record<string, unknown>)?.[key])].map((rest) => `.${key}${rest}`),
    );
  }

  // A record keeps the fields that it does not know, so one that was renamed would open, and be lost.
  test.each(Object.entries(RECORD_SCHEMAS))(
    'the samples of the %s record have the fields that are read',
    (kind, zod) => {
      const schema = z.toJSONSchema(zod, { unrepresentable: 'any' }) as Schema;
      const sampled = samples.flatMap((one) => (one.kind === kind ? fieldsOf(schema, one.record) : []));
      // Every record has a format. Both kinds of image are stored alike, and so are both kinds of link.
      const alike = (fields: string[]) =>
        new Set([
          '.format',
          ...fields.map((field) => field.replace('arm64', 'amd64').replace('incoming.', 'outgoing.')),
        ]);
      expect(alike(sampled)).toEqual(alike(fieldsOf(schema)));
    },
  );

  test('the lock opens whole', () => {
    const [name, { format, ...holding }] = storedRecord('lock');
    expect(leasesIn([{ name, value: JSON.stringify({ format, ...holding }) }])).toMatchObject([{ name, holding }]);
  });
});

describe("a user's files", () => {
  test('kube-up.yaml describes the same cluster', () => {
    const settings = resolveSettings(parseSettingsFile(stored('kube-up.yaml'), 'kube-up.yaml'));
    expect(clusterSettingsOf(settings)).toMatchObject(SETTINGS);
    expect(settings).toMatchObject({ name: 'studio', region: 'eu-west-1', profile: 'games', example: true });
  });

  test('.env gives the same settings', () => {
    expect(settingsInEnvFile(stored('settings.env'), '.env', FLAG_VARIABLES)).toEqual({
      name: 'studio',
      region: 'eu-west-1',
      instanceType: ['c6a.large', 'c6i.large'],
      portRanges: SETTINGS.portRanges,
      tags: SETTINGS.tags,
      spot: false,
    });
  });

  test('a kubeconfig opens, and down finds its entry', async () => {
    const text = stored('kubeconfig.yaml');
    expect(parseKubeconfig(text)).toEqual({
      server: 'https://198.18.4.2:6443',
      ca: 'CA\n',
      cert: 'CERT\n',
      key: 'KEY\n',
    });
    const env = { KUBECONFIG: await temporaryFile(text) };
    const place = {
      name: 'studio',
      region: 'eu-west-1',
      account: '123456789012',
      endpoint: null,
      target: 'aws',
    } as const;
    expect(await removeFromKubeconfigs(contextNameOf(place), env)).toEqual([env.KUBECONFIG]);
  });

  test("the local cloud's record opens whole", async () => {
    const folder = dirname(await temporaryFile(stored('cloud.json'), 'cloud.json'));
    expect(await readRecord(folder)).toMatchObject(JSON.parse(stored('cloud.json')) as object);
  });
});

test("an agent reads the record of the first release's plugin, and refuses a later version", () => {
  expect(parseHandOff(stored('hand-off.json'))).toMatchObject({
    namespace: 'default',
    name: 'arena-x7k2p-b9d4f',
    podUid: 'pod-uid',
    serverUid: 'server-uid',
    network: '/run/netns/cni-4f2a',
    ips: ['10.64.5.7'],
    ports: { grpc: 9357, http: 9358 },
  });
  expect(() => parseHandOff(stored('hand-off.json').replace('"version": 1', '"version": 2'))).toThrow('version');
});

describe('in a cluster', () => {
  const objects = [
    ...storedObjects<resources.Fleet & resources.GameServerSet & resources.GameServer>('resources.yaml'),
    ...storedObjects<never>('objects.yaml', '0.2.0').filter(({ apiVersion }) => /\.dev\//.test(apiVersion)),
  ];
  const [fleet, set, server] = objects;

  /** The fields that an API server would drop under this schema. */
  function pruned(path: string, value: unknown, schema?: Schema): string[] {
    if (!schema) return [path];
    if (typeof value !== 'object' || 'x-kubernetes-preserve-unknown-fields' in schema) return [];
    return Object.entries(value ?? {}).flatMap(([key, field]) =>
      pruned(`${path}.${key}`, field, schema.items ?? schema.properties?.[key] ?? schema.additionalProperties),
    );
  }

  test.each(objects)('a $kind loses no field, and can still be updated', (object) => {
    const resource = resources.resourceFor(object);
    const [version] = (resource?.crd() ?? resources.endedServerCrd()).spec.versions as [
      { schema: { openAPIV3Schema: Schema } },
    ];
    const { spec, status } = object;
    expect(pruned('', { spec, ...(status && { status }) }, version.schema.openAPIV3Schema)).toEqual([]);
    if (!resource?.admitted.includes('UPDATE')) return;
    expect(resource.parse(object, { previous: object, now: Date.parse('2040-01-01') })).toMatchObject({ spec });
  });

  test('a fleet is still ready and starts no rollout, and its match is still known', () => {
    expect(fleetReport(fleet!)).toMatchObject({ state: 'ready', size: 2, ready: 1, matches: 1 });
    expect(resources.isSameTemplate(fleet!.spec.template, set!.spec.template)).toBe(true);
    expect([resources.isMatch(server!), resources.fleetNameOf(server!)]).toEqual([true, 'arena']);
    expect(servedRequests(server!)).toEqual([digestOf('ticket-1')]);
  });
});
