import { ANY_NAMESPACE, type Command, DRY_RUN } from '../command.js';
import type { Flag, Flags } from '../flags.js';
import { printOutcome } from '../views/cluster.js';
import { linkTable } from '../views/links.js';
import { paragraphs } from '../views/table.js';

const OTHER_FLAGS: Readonly<Record<string, Flag>> = {
  otherRegion: { value: 'region', about: "the other cluster's region; else that of its link, or this one's" },
  otherProfile: { value: 'name', about: 'the AWS profile for a cluster in another account' },
};

const texts = (flags: Flags, ...keys: string[]): Record<string, string | undefined> =>
  Object.fromEntries(keys.map((key) => [key, flags.text(key)]));

export const link: Command<'link'> = {
  name: 'link',
  operands: '<cluster>',
  summary: 'let this cluster allocate servers in another, or change or mend such a link',
  flags: {
    ...OTHER_FLAGS,
    priority: { value: 'n', about: 'when it is tried, lowest first; 1 in a new link' },
    weight: { value: 'n', about: 'its share among clusters of one priority; 100 in a new link' },
    ownPriority: { value: 'n', about: "this cluster's priority; 0 at first" },
    ownWeight: { value: 'n', about: "this cluster's weight; 100 at first" },
    namespace: { short: 'n', value: 'name', about: 'whose requests may go there', fallback: 'default' },
    otherNamespace: { value: 'name', about: 'where the other cluster looks for servers; the same in a new link' },
    dryRun: DRY_RUN,
  },
  async run(session, [other = '']) {
    const { flags, paint, hints } = session;
    const operations = await import('../../operations/index.js');
    const given = texts(flags, ...Object.keys(link.flags ?? {}).filter((key) => key !== 'dryRun'));
    const report = await operations.link(session, { ...given, other, dryRun: flags.isOn('dryRun') });
    const usage =
      'A request uses the link if it sets multiClusterSetting.enabled, as `kube-up allocate FLEET --multi-cluster` does.';
    await printOutcome(session, report, () =>
      paragraphs([`The link from ${report.name} to ${other} works.`], linkTable(paint, report.links), [
        hints.rewrite(usage),
      ]),
    );
  },
};

export const unlink: Command<'unlink'> = {
  name: 'unlink',
  operands: '<cluster>',
  summary: 'remove a link from both clusters; no match is ended',
  flags: {
    ...OTHER_FLAGS,
    incoming: { about: "remove the other cluster's link to this one" },
    namespace: { ...ANY_NAMESPACE, about: 'only the link that sends the requests of this namespace' },
    force: { about: 'go ahead although one of the clusters cannot be reached' },
    dryRun: DRY_RUN,
  },
  async run(session, [other = '']) {
    const { flags, progress } = session;
    const operations = await import('../../operations/index.js');
    const [incoming, force, dryRun] = ['incoming', 'force', 'dryRun'].map((key) => flags.isOn(key));
    const given = texts(flags, ...Object.keys(OTHER_FLAGS), 'namespace');
    const report = await operations.unlink(session, { ...given, other, incoming, force, dryRun });
    for (const text of report.left) progress({ kind: 'notice', text });
    const way = incoming ? `from ${other} to ${report.name}` : `from ${report.name} to ${other}`;
    await printOutcome(session, report, () => [report.found ? `Removed the link ${way}.` : `Found no link ${way}.`]);
  },
};
