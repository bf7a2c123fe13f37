import type { StandaloneOptions } from '../../agent/standalone.js';
import { UsageError } from '../../base/errors.js';
import type { FieldPath } from '../../resources/index.js';
import { type Command, EXIT } from '../command.js';
import { printable } from '../views/paint.js';
import { interrupt } from '../waiting.js';

export const sdk: Command<'sdk'> = {
  name: 'sdk',
  summary: 'serve the game SDK with no cluster, for a game on your own desk',
  flags: {
    file: { short: 'f', value: 'path', about: 'a GameServer manifest that describes the game' },
    address: { value: 'address', about: 'where to listen', fallback: '127.0.0.1' },
    grpcPort: { value: 'port', about: "the gRPC port; else the manifest's", fallback: 9357 },
    httpPort: { value: 'port', about: "the REST port; else the manifest's", fallback: 9358 },
  },
  async run(session) {
    const { flags, progress } = session;
    const file = flags.text('file');
    const { startStandaloneSdk } = await import('../../agent/standalone.js');
    const server = await startStandaloneSdk({
      ...(file && (await readFirstGame(file, session.signal))),
      address: flags.text('address'),
      grpcPort: flags.number('grpcPort', 0, 65_535),
      httpPort: flags.number('httpPort', 0, 65_535),
      onEvent: (text) => progress({ kind: 'notice', text: printable(text) }),
    });
    const { address, grpcPort, httpPort } = server;
    session.printNext({ address, grpcPort, httpPort }, () => [
      `The SDK is at ${address}:${grpcPort} (gRPC) and ${address}:${httpPort} (REST). Ctrl-C stops it.`,
    ]);
    await interrupt(session.signal);
    await server.close();
    return EXIT.done;
  },
};

async function readFirstGame(
  path: string,
  signal: AbortSignal,
): Promise<Pick<StandaloneOptions, 'gameServer' | 'placeOf'>> {
  const { describesGame } = await import('../../agent/local-manifest.js');
  const { parseYaml } = await import('../../config/yaml-file.js');
  const { readInputs } = await import('../../library/manifests/read.js');
  const candidates = (await readInputs([path], signal)).flatMap(({ name, text }) =>
    parseYaml(text, name, 'text').flatMap((document) =>
      objectsIn(document.value).map(([gameServer, at]) => ({
        gameServer,
        placeOf: (field: FieldPath) => `${name}:${document.lineOf([...at, ...field])}`,
      })),
    ),
  );
  const chosen = candidates.find(({ gameServer }) => describesGame(gameServer)) ?? candidates[0];
  if (!chosen) throw new UsageError(`Found no manifest in ${path}.`);
  return chosen;
}

/** The document, or the items of an exported List, each with its path. */
function objectsIn(document: unknown): [unknown, FieldPath][] {
  const { items } = document as { items?: unknown };
  return Array.isArray(items) ? items.map((item, n) => [item, ['items', n]]) : [[document, []]];
}
