import type { RenewalRequest } from '../../provision/requests.js';
import { type Command, DEADLINE_FLAGS, DRY_RUN } from '../command.js';
import type { Flag, Flags } from '../flags.js';
import { printChange } from '../views/cluster.js';

export const RENEWAL_FLAGS: Readonly<Record<string, Flag>> = {
  share: { value: 'percent', about: 'how much of each group is renewed at a time', fallback: '25' },
  keepImage: { about: "keep the pinned image; else Debian's newest is pinned" },
  ...DEADLINE_FLAGS,
  dryRun: DRY_RUN,
};

export const renewalRequest = (flags: Flags): RenewalRequest => ({
  share: flags.percentage('share'),
  keepImage: flags.isOn('keepImage'),
  deadlineMs: flags.durationMs('deadline'),
  force: flags.isOn('force'),
  dryRun: flags.isOn('dryRun'),
});

export const replace: Command<'replace'> = {
  name: 'replace',
  operands: '[machines...]',
  summary: 'renew the outdated machines, or these, without ending a match',
  flags: { group: { value: 'name', about: "only this group's minions, and no master" }, ...RENEWAL_FLAGS },
  async run(session, nodes) {
    const request = { ...renewalRequest(session.flags), nodes, group: session.flags.text('group') };
    const operations = await import('../../operations/index.js');
    return printChange(session, await operations.replace(session, request));
  },
};
