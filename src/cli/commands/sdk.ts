import { once } from 'node:events';
import type { ListenOptions, StandaloneOptions, StandaloneSdk } from '../../agent/standalone.js';
import { UsageError } from '../../base/errors.js';
import { TARGET_KEYS } from '../../config/catalog.js';
import { type CliSession, type Command, NAMESPACE } from '../command.js';
import type { Results } from '../results.js';
import { printable } from '../views/paint.js';

type Session = CliSession<Results['sdk']>;

const NAME_IT = "give a development server's name, as in `kube-up sdk SERVER`";

export const sdk: Command<'sdk'> = {
  name: 'sdk',
  operands: '[server]',
  summary: 'serve the game SDK to a game on your own desk, with no cluster or for a development server in one',
  flags: {
    file: { short: 'f', value: 'path', about: 'a GameServer manifest that describes the game' },
    namespace: NAMESPACE,
    address: { value: 'address', about: 'where to listen', fallback: '127.0.0.1' },
    grpcPort: { value: 'port', about: "the gRPC port; else the manifest's", fallback: 9357 },
    httpPort: { value: 'port', about: "the REST port; else the manifest's", fallback: 9358 },
  },
  run(session, [name]) {
    const { flags } = session;
    const where = {
      address: flags.text('address'),
      grpcPort: flags.number('grpcPort', 0, 65_535),
      httpPort: flags.number('httpPort', 0, 65_535),
    };
    return name === undefined ? serveAlone(session, where) : serveForCluster(session, name, where);
  },
};

const tell = ({ progress }: Session, text: string): void => progress({ kind: 'notice', text: printable(text) });

const announce = (session: Session, { address, grpcPort, httpPort }: StandaloneSdk): void =>
  session.printNext({ address, grpcPort, httpPort }, () => [
    `The SDK is at ${address}:${grpcPort} (gRPC) and ${address}:${httpPort} (REST). Ctrl-C stops it.`,
  ]);

async function serveAlone(session: Session, where: ListenOptions): Promise<void> {
  const { flags, signal } = session;
  if (flags.isTyped('namespace')) {
    throw new UsageError('--namespace needs a server.', { remedy: `Leave it out, or ${NAME_IT}.` });
  }
  if ([...TARGET_KEYS, 'kubeconfig'].some((key) => flags.isTyped(key))) {
    tell(session, `The game's calls reach no cluster. For that, ${NAME_IT}.`);
  }
  const file = flags.text('file');
  const { startStandaloneSdk } = await import('../../agent/standalone.js');
  const server = await startStandaloneSdk({
    ...(file && (await readFirstGame(file, signal))),
    ...where,
    onEvent: (text) => tell(session, text),
  });
  announce(session, server);
  if (!signal.aborted) await once(signal, 'abort');
  await server.close();
}

async function serveForCluster(session: Session, name: string, where: ListenOptions): Promise<void> {
  const { flags } = session;
  if (flags.isTyped('file')) {
    throw new UsageError("--file and a server's name both describe the game.", {
      remedy: 'Leave one of them out. To put the file in the cluster, run `kube-up apply -f FILE` first.',
    });
  }
  const operations = await import('../../operations/index.js');
  await operations.withCluster(session, (cluster) =>
    operations.serveDevServer(cluster, operations.wholeRef(name, flags.text('namespace') ?? cluster.namespace), {
      ...where,
      onListening: (server) => announce(session, server),
      tell: (text) => tell(session, text),
    }),
  );
}

async function readFirstGame(
  path: string,
  signal: AbortSignal,
): Promise<Pick<StandaloneOptions, 'gameServer' | 'placeOf'>> {
  const { describesGame } = await import('../../agent/local-manifest.js');
  const { parseYaml } = await import('../../config/yaml-file.js');
  const { readInputs } = await import('../../operations/manifests/read.js');
  const { entriesIn } = await import('../../operations/manifests/parse.js');
  const files = await readInputs([path], signal);
  const entries = files.flatMap(({ name, text }) => entriesIn(parseYaml(text, name, 'text'), name));
  const chosen = entries.find(({ value }) => describesGame(value)) ?? entries[0];
  if (!chosen) throw new UsageError(`Found no manifest in ${path}.`);
  return { gameServer: chosen.value, placeOf: chosen.placeOf };
}
