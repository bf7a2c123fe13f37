import { UsageError } from '../../base/errors.js';
import { shortName } from '../../reports/names.js';
import { ANY_NAMESPACE, type Command, DRY_RUN, FILES } from '../command.js';
import { DRY_RUN_NOTE } from '../views/cluster.js';

export const remove: Command<'delete'> = {
  name: 'delete',
  operands: '[name...]',
  summary: 'delete fleets and game servers by name, or whatever manifests describe',
  flags: {
    file: FILES,
    namespace: ANY_NAMESPACE,
    force: { about: 'delete although that ends matches' },
    dryRun: DRY_RUN,
  },
  async run(session, names) {
    const { flags, confirm, signal } = session;
    const paths = flags.list('file');
    if (Boolean(paths) === names.length > 0) {
      throw new UsageError('Name what to delete, or give its manifest with -f, but not both.');
    }
    const scope = { namespace: flags.text('namespace'), signal };
    const [force, dryRun] = [flags.isOn('force'), flags.isOn('dryRun')];
    const operations = await import('../../operations/index.js');
    const manifests = paths && (await operations.readManifests(paths, session));
    await operations.withCluster(session, async ({ client, namespace: own }) => {
      const found = await (manifests
        ? operations.findDescribed(client, manifests, { ...scope, usualNamespace: own })
        : operations.findNamed(client, names, {
            namespace: scope.namespace ?? own,
            signal,
            unattended: flags.isOn('yes'),
          }));
      await operations.deleteObjects(client, found, { force, dryRun, confirm, signal });
      const objects = found.map(({ kind, name, namespace = null }) => ({ kind: kind.kind, name, namespace }));
      session.print({ objects, dryRun }, () => {
        if (objects.length === 0) return ['The cluster has none of these objects.'];
        return [
          ...objects.map((one) => `${one.kind} ${shortName(one)} ${dryRun ? 'would be deleted' : 'deleted'}`),
          ...(dryRun ? [DRY_RUN_NOTE] : []),
        ];
      });
    });
  },
};
