import { UsageError } from '../../base/errors.js';
import { ANY_NAMESPACE, type Command, EXIT, FILES } from '../command.js';
import { shortName } from '../views/games.js';

export const remove: Command = {
  name: 'delete',
  operands: '[name...]',
  summary: 'delete fleets and game servers by name, or whatever manifests describe',
  flags: { file: FILES, namespace: ANY_NAMESPACE, force: { about: 'delete a fleet although it has matches' } },
  async run(session, names) {
    const { flags, confirm, signal } = session;
    const paths = flags.list('file');
    if (Boolean(paths) === names.length > 0) {
      throw new UsageError('Name what to delete, or give its manifest with -f, but not both.');
    }
    const scope = { namespace: flags.text('namespace'), signal };
    const library = await import('../../library/index.js');
    const manifests = paths && library.parseManifests(await library.readInputs(paths));
    await library.withCluster(session, async ({ client }) => {
      const found = await (manifests
        ? library.findDescribed(client, manifests, scope)
        : library.findNamed(client, names, scope));
      await library.deleteObjects(client, found, { force: flags.isOn('force'), confirm, signal });
      const objects = found.map(({ kind, name, namespace }) => ({ kind: kind.kind, name, namespace }));
      session.print({ objects }, () =>
        objects.length > 0
          ? objects.map((one) => `${one.kind} ${shortName(one)} deleted`)
          : ['The cluster has none of these objects.'],
      );
    });
    return EXIT.done;
  },
};
