import { type Command, FILES } from '../command.js';

export const validate: Command<'validate'> = {
  name: 'validate',
  operands: '[path...]',
  summary: "check manifests and settings files offline; with no path, this folder's settings",
  flags: { file: FILES },
  async run(session, operands) {
    const paths = [...(session.flags.list('file') ?? []), ...operands];
    if (paths.length === 0) {
      const { resolveSettings } = await import('../../config/index.js');
      resolveSettings(session.settings);
      session.print({ checked: [{ place: '.', what: 'settings' }] }, () => ['The settings are valid.']);
      return;
    }
    const { validateFiles } = await import('../../operations/manifests/validate.js');
    const checked = await validateFiles(paths, session.flagVariables, session);
    session.print({ checked }, () => checked.map(({ place, what }) => `${place}: ${what}: valid`));
  },
};
