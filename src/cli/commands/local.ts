import { type Command, NO_MACHINES } from '../command.js';

export const localPrepare: Command<'local prepare'> = {
  name: 'local prepare',
  summary: 'install what the local cloud needs, and build its machine image',
  flags: { noMachines: NO_MACHINES },
  async run(session) {
    const { prepare } = await import('../../local/index.js');
    await prepare(session, { machines: !session.flags.isOn('noMachines') });
    session.print({ prepared: true }, () => [`This machine is ready for: ${session.hints.command('up')}`]);
  },
};

export const localLoad: Command<'local load'> = {
  name: 'local load',
  operands: '<image.tar>',
  summary: 'give every machine of a local cluster a container image, from docker save',
  async run(session, [file = '']) {
    const { loadImage } = await import('../../local/index.js');
    const { targetOf } = await import('../../config/index.js');
    await loadImage(targetOf(session.settings).name, file, session);
    session.print({ loaded: file }, () => [`Loaded ${file}. Minions that are added later get it too.`]);
  },
};

export const localShell: Command<'local shell'> = {
  name: 'local shell',
  operands: '<id> [command...]',
  summary: 'enter a machine, by its id or as master; a command goes after --',
  async run(session, [id = '', ...command]) {
    const { enterMachine } = await import('../../operations/index.js');
    return enterMachine(session, id, command);
  },
};
