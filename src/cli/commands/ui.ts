import type { Command } from '../command.js';
import { untilInterrupted } from '../waiting.js';

// The same for everybody, so that a link works on a teammate's machine.
const PORT = 9380;

export const ui: Command<'ui'> = {
  name: 'ui',
  summary: 'serve a live page of the cluster, on this machine only',
  flags: { port: { value: 'port', about: 'where to listen; 0 takes any free port', fallback: PORT } },
  async run(session) {
    const port = session.flags.number('port', 0, 65_535) ?? PORT;
    const { runUi } = await import('../../ui/index.js');
    const onListening = (place: { url: string; port: number }): void =>
      session.printNext(place, () => [
        'Paste this link into your browser:',
        `  ${place.url}`,
        "Keep it to yourself. To share a view, use the page's Copy link. Ctrl-C stops the page.",
      ]);
    await untilInterrupted(session.signal, () => runUi(session, { port, hints: session.hints, onListening }));
  },
};
