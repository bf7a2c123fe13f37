import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseDocument, stringify } from 'yaml';
import * as z from 'zod';
import { messageOf, UsageError } from '../base/errors.js';
import { pasteFaultIn } from '../base/pasted.js';
import { encodingOf } from '../base/text.js';
import { type Connection, tokenFromFile } from './connection.js';

const text = z.string().nullish();
// Node skips what is not base64, and with no authority left it would trust the public ones.
const base64 = z
  .string()
  .regex(/^[\w+/=\s-]*$/, 'must be base64')
  .nullish();
const clusterSchema = z.object({
  server: z.string(),
  'certificate-authority': text,
  'certificate-authority-data': base64,
  'tls-server-name': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'proxy-url': text,
});
const userSchema = z.looseObject({
  token: z
    .string()
    .regex(/^[ -~]*$/, 'must be printable ASCII')
    .nullish(),
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': base64,
  'client-key': text,
  'client-key-data': base64,
});
const name = z.coerce.string();
const kubeconfigSchema = z.object({
  'current-context': name.nullish(),
  clusters: z.array(z.object({ name, cluster: clusterSchema })),
  users: z.array(z.object({ name, user: userSchema.nullish() })).nullish(),
  contexts: z
    .array(z.object({ name, context: z.object({ cluster: name, user: name.nullish(), namespace: name.nullish() }) }))
    .nullish(),
});

const UNSUPPORTED_LOGINS = ['exec', 'auth-provider', 'username', 'as'];

/** A kubeconfig's current context. */
export interface KubeContext {
  readonly name: string;
  readonly connection: Connection;
  readonly namespace?: string;
  /** Those of the contexts `NAME/master-N`, in that order. None, in the file of a cluster with one master. */
  readonly masters: readonly Connection[];
}

type Entries = z.infer<typeof kubeconfigSchema>;

const MASTER_SUFFIX = /\/master-\d+$/;

/** The connection of a kubeconfig file's current context. */
export const readKubeconfig = (path: string): Connection => readKubeContext(path).connection;

export function readKubeContext(path: string): KubeContext {
  try {
    const bytes = readFileSync(path);
    // Windows PowerShell redirects output as UTF-16.
    return parseKubeContext(new TextDecoder(encodingOf(bytes)).decode(bytes), dirname(path));
  } catch (cause) {
    throw new UsageError(`Cannot use the kubeconfig ${path}: ${messageOf(cause)}`, {
      cause,
      remedy: 'Give a kubeconfig with the certificate authority of its cluster, and a client certificate or a token.',
    });
  }
}

export const parseKubeconfig = (source: string, folder?: string): Connection =>
  parseKubeContext(source, folder).connection;

/** Files that it names are relative to `folder`. With no contexts, as in cluster-info, its first entries count. */
export function parseKubeContext(source: string, folder = '.'): KubeContext {
  const entries = entriesIn(source);
  const current = pick('context', entries.contexts, entries['current-context']);
  const name = current?.name.replace(MASTER_SUFFIX, '') ?? '';
  const masters = (entries.contexts ?? []).filter(
    (other) => other.name !== name && other.name.replace(MASTER_SUFFIX, '') === name,
  );
  return {
    name,
    connection: connectionOf(entries, current?.context, folder),
    namespace: current?.context.namespace || undefined,
    masters: masters.map(({ context }) => connectionOf(entries, context, folder)),
  };
}

function connectionOf(
  { clusters, users }: Entries,
  context: { cluster: string; user?: string | null } | undefined,
  folder: string,
): Connection {
  const cluster = pick('cluster', clusters, context?.cluster)?.cluster;
  if (!cluster) throw new Error('it has no cluster');
  const user = pick('user', users, context?.user)?.user ?? {};
  if (!cluster.server.startsWith('https://') || cluster['insecure-skip-tls-verify']) {
    throw new Error('its server is not verified with TLS, and kube-up always verifies');
  }
  const unsupported = cluster['proxy-url'] ? 'proxy-url' : UNSUPPORTED_LOGINS.find((login) => user[login]);
  if (unsupported) throw new Error(`it uses "${unsupported}", which kube-up does not support`);
  const pem = (data?: string | null, file?: string | null): string | undefined =>
    data ? Buffer.from(data, 'base64').toString() : file ? readFileSync(resolve(folder, file), 'utf8') : undefined;
  return {
    server: cluster.server,
    servername: cluster['tls-server-name'] ?? undefined,
    ca: pem(cluster['certificate-authority-data'], cluster['certificate-authority']),
    cert: pem(user['client-certificate-data'], user['client-certificate']),
    key: pem(user['client-key-data'], user['client-key']),
    token: user.tokenFile ? tokenFromFile(resolve(folder, user.tokenFile)) : (user.token ?? undefined),
  };
}

function entriesIn(source: string): Entries {
  // A pretty error would quote the line, which may hold a key.
  const document = parseDocument(source, { prettyErrors: false });
  const [error] = document.errors;
  if (error) {
    const { length: line } = source.slice(0, error.pos[0]).split('\n');
    throw new Error(`line ${line}: ${pasteFaultIn(source.split('\n')[line - 1] ?? '')?.join(' ') ?? error.message}`);
  }
  if (!document.contents) throw new Error('it is empty');
  const parsed = kubeconfigSchema.safeParse(document.toJS());
  if (!parsed.success) {
    throw new Error(
      parsed.error.issues.map(({ path, message }) => `${path.join('.') || 'file'}: ${message}`).join('; '),
    );
  }
  return parsed.data;
}

function pick<T extends { name: string }>(what: string, all?: T[] | null, wanted?: string | null): T | undefined {
  const entry = wanted ? all?.find((candidate) => candidate.name === wanted) : all?.[0];
  if (wanted && !entry) throw new Error(`it has no ${what} named "${wanted}"`);
  if (!wanted && all && all.length > 1) throw new Error(`it has several ${what}s and names none as current`);
  return entry;
}

/** A kubeconfig that holds all it needs, with a cluster, user and context of that name. `others` share the user. */
export function formatKubeconfig(
  name: string,
  main: Connection,
  others: Readonly<Record<string, Connection>> = {},
  namespace?: string,
): string {
  const data = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
  const { cert, key, token } = main;
  const user = {
    'client-certificate-data': data(cert),
    'client-key-data': data(key),
    token: typeof token === 'function' ? token() : token,
  };
  const all = [[name, main] as const, ...Object.entries(others)];
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: all.map(([own, { server, servername, ca }]) => ({
      name: own,
      cluster: { server, 'tls-server-name': servername, 'certificate-authority-data': data(ca) },
    })),
    users: [{ name, user }],
    contexts: all.map(([own]) => ({ name: own, context: { cluster: own, user: name, namespace } })),
  };
  // Text that either version of YAML would take for something else gets quotes.
  return stringify(config, { version: '1.1', compat: 'core', lineWidth: 0 });
}
