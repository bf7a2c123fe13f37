import { once } from 'node:events';
import type { StandaloneOptions } from '../../agent/standalone.js';
import { UsageError } from '../../base/errors.js';
import type { Command } from '../command.js';
import { printable } from '../views/paint.js';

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
    if (!session.signal.aborted) await once(session.signal, 'abort');
    await server.close();
  },
};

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
