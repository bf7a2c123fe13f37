import { type Command, EXIT, NO_MACHINES } from '../command.js';

export const localPrepare: Command<'local prepare'> = {
  name: 'local prepare',
  summary: 'install what the local cloud needs, and build its machine image',
  flags: { noMachines: NO_MACHINES },
  async run(session) {
    const { prepareHost } = await import('../../library/index.js');
    await prepareHost(session, !session.flags.isOn('noMachines'));
    session.print({ prepared: true }, () => [`This machine is ready for: ${session.spelling.command('up')}`]);
    return EXIT.done;
  },
};

export const localLoad: Command<'local load'> = {
  name: 'local load',
  operands: '<image.tar>',
  summary: 'give every machine of a local cluster a container image, from docker save',
  async run(session, [file = '']) {
    const { loadImage } = await import('../../library/index.js');
    await loadImage(session, file);
    session.print({ loaded: file }, () => [`Loaded ${file}. Minions that are added later get it too.`]);
    return EXIT.done;
  },
};

export const localShell: Command<'local shell'> = {
  name: 'local shell',
  operands: '<id> [command...]',
  summary: 'enter a machine, by its id or as master; a command goes after --',
  async run(session, [id = '', ...command]) {
    const { enterMachine } = await import('../../library/index.js');
    return enterMachine(session, id, command);
  },
};
