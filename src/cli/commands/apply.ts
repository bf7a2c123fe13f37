import { UsageError } from '../../base/errors.js';
import { shortName } from '../../reports/names.js';
import { type Command, DRY_RUN, FILES, NAMESPACE, WAIT_FLAGS } from '../command.js';
import { DRY_RUN_NOTE } from '../views/cluster.js';
import { waitMs } from '../waiting.js';

export const apply: Command<'apply'> = {
  name: 'apply',
  operands: '[path...]',
  summary: 'create or update fleets, and any other Kubernetes objects, from manifests',
  flags: {
    file: FILES,
    namespace: NAMESPACE,
    ...WAIT_FLAGS,
    force: { about: 'make a change although it could end a match' },
    dryRun: DRY_RUN,
  },
  async run(session, operands) {
    const { flags, progress, signal } = session;
    const paths = [...(flags.list('file') ?? []), ...operands];
    if (paths.length === 0) throw new UsageError('Nothing to apply.', { remedy: 'Name a manifest: -f fleet.yaml' });
    const [namespace, dryRun, withinMs] = [flags.text('namespace'), flags.isOn('dryRun'), waitMs(flags)];
    const options = { namespace, dryRun, force: flags.isOn('force'), progress, signal };
    const operations = await import('../../operations/index.js');
    const manifests = await operations.readManifests(paths, session);
    await operations.withCluster(session, async ({ client, namespace: usualNamespace }) => {
      const applied = await operations.applyManifests(client, manifests, { ...options, usualNamespace });
      const objects = applied.map((one) => ({ ...one, kind: one.kind.kind, namespace: one.namespace ?? null }));
      session.print({ objects, dryRun }, () => [
        ...objects.map((one) => `${one.kind} ${shortName(one)} ${one.outcome}`),
        ...(dryRun ? [DRY_RUN_NOTE] : []),
      ]);
      if (withinMs !== undefined && !dryRun)
        await operations.waitForRollouts(client, applied, { withinMs, progress, signal });
    });
  },
};
