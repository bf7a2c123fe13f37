import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import {
  type Aws,
  createParameter,
  overwriteParameter,
  type Parameter,
  PARAMETER_BYTES,
  parametersNamed,
  parametersUnder,
  type Tags,
} from '../aws/index.js';
import { KubeUpError, UsageError } from '../base/errors.js';
import { NO_LINKS } from '../reports/links.js';
import { formatRecord, parseRecord, RECORD_SCHEMAS, type Records } from './schemas.js';

export const pathOfCluster = (name: string): string => `/kube-up/${name}`;

// The fields that a record gains as a cluster comes up must always fit.
const SPARE_BYTES = 512;

type Kind = keyof Records;

/**
 * A cluster's records, under /kube-up/NAME/GENERATION/. SSM does not take a deleted name again at once, so each
 * cluster of the same name has a generation of its own.
 */
export class Store {
  private readonly records: { -readonly [K in Kind]?: Records[K] } = {};
  private readonly written = new Map<string, string>();
  readonly folder: string;
  private readonly inTurn = pLimit(1);
  /** The parameters that hold something other than their record. */
  private readonly damaged: string[] = [];

  private constructor(
    private readonly aws: Aws,
    private readonly name: string,
    /** Every parameter that the cluster had when it was read, its locks too. */
    readonly parameters: readonly Parameter[],
  ) {
    const folders = parameters.flatMap(({ name }) => /^(.*\/[0-9a-f]{8})\/cluster$/.exec(name)?.[1] ?? []);
    this.folder = folders.sort()[0] ?? `${pathOfCluster(name)}/${randomBytes(4).toString('hex')}`;
    for (const kind of Object.keys(RECORD_SCHEMAS) as Kind[]) this.load(kind);
  }

  static async read(aws: Aws, name: string): Promise<Store> {
    return new Store(aws, name, await parametersUnder(aws, pathOfCluster(name)));
  }

  /** For the programs on the masters, which may not read the secrets, nor any path above them. */
  static async readWithoutSecrets(
    aws: Aws,
    name: string,
    folder: string,
    kinds: readonly Kind[] = ['cluster', 'recent'],
  ): Promise<Store> {
    const names = kinds.map((kind) => `${folder}/${kind}`);
    return new Store(aws, name, await parametersNamed(aws, names));
  }

  async reread(aws: Aws): Promise<Store> {
    return this.sameCluster(await Store.read(aws, this.name));
  }

  /** Returns the later records, unless the cluster was removed between the two reads. */
  sameCluster(later: Store): Store {
    later.refuseDamage();
    if (later.cluster && later.folder === this.folder) return later;
    throw new KubeUpError(`Another command removed the cluster ${this.name} while this one ran.`);
  }

  get cluster(): Records['cluster'] | undefined {
    return this.records.cluster;
  }

  get recent(): Records['recent'] {
    return this.records.recent ?? { launches: [] };
  }

  get secrets(): Records['secrets'] | undefined {
    return this.records.secrets;
  }

  get links(): Records['links'] {
    return this.records.links ?? NO_LINKS;
  }

  /** The names of the records that exist. */
  get names(): string[] {
    return [...this.written.keys()];
  }

  /** Only `down` can do without its records. */
  refuseDamage(): void {
    if (this.damaged.length === 0) return;
    throw new KubeUpError(`The SSM parameter ${this.damaged.join(' and ')} does not hold what kube-up stored.`, {
      remedy: 'Put back its last good version from its history in Parameter Store, or run `kube-up down --force`.',
    });
  }

  /** Writes nothing if the record is unchanged. Writes go one at a time, each with the newest value. */
  save<K extends Kind>(kind: K, record: Records[K], tags: Tags): Promise<void> {
    this.records[kind] = record;
    return this.inTurn(() => this.write(kind, tags));
  }

  /** Changes some fields of a record that exists. */
  update<K extends Kind>(kind: K, fields: Partial<Records[K]>): Promise<void> {
    const record: Records[K] | undefined = this.records[kind];
    if (!record) throw new Error(`The ${kind} record was updated before it was saved`);
    return this.save(kind, { ...record, ...fields }, {});
  }

  private load<K extends Kind>(kind: K): void {
    const parameter = this.parameters.find(({ name }) => name === `${this.folder}/${kind}`);
    if (!parameter) return;
    const record = parseRecord(RECORD_SCHEMAS[kind], parameter);
    this.records[kind] = record;
    this.written.set(parameter.name, record ? formatRecord(record) : parameter.value);
    if (!record) this.damaged.push(parameter.name);
  }

  private async write(kind: Kind, tags: Tags): Promise<void> {
    const value = formatRecord(this.records[kind] ?? {});
    const parameter = { name: `${this.folder}/${kind}`, value, secret: kind === 'secrets' };
    const before = this.written.get(parameter.name);
    if (before === value) return;
    const created = before === undefined && (await createParameter(this.aws, parameter, tags));
    if (!created) await overwriteParameter(this.aws, parameter);
    this.written.set(parameter.name, value);
  }
}

export function refuseOversized(record: Records['cluster']): void {
  const bytes = Buffer.byteLength(formatRecord(record));
  if (bytes <= PARAMETER_BYTES - SPARE_BYTES) return;
  throw new UsageError(`The settings take ${bytes} bytes, and a cluster can store ${PARAMETER_BYTES - SPARE_BYTES}.`, {
    remedy: 'Use fewer or shorter groups, labels and tags.',
  });
}
