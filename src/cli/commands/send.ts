import { SECOND } from '../../base/clock.js';
import { UsageError } from '../../base/errors.js';
import type { Command } from '../command.js';
import { wholeNumber } from '../flags.js';
import { printable } from '../views/paint.js';

export const send: Command<'send'> = {
  name: 'send',
  operands: '<address:port> <text...>',
  summary: 'send a game server one UDP datagram, and print its answer',
  flags: { timeout: { value: 'duration', about: 'how long to wait for the answer', fallback: '3s' } },
  async run(session, [target = '', ...words]) {
    const [, address, port = ''] = /^([^:]+):(.*)$/.exec(target) ?? [];
    if (!address) throw new UsageError(`Expected an address and a port, as in 203.0.113.7:7000; got ${target}.`);
    const { exchangeDatagram } = await import('../../operations/games/send.js');
    const answer = await exchangeDatagram({ address, port: wholeNumber(port, 'port', 1, 65_535) }, words.join(' '), {
      withinMs: session.flags.durationMs('timeout') ?? 3 * SECOND,
      signal: session.signal,
    });
    session.print({ answer }, () => [printable(answer).trimEnd()]);
  },
};
