import type { GrantReport } from '../../reports/types.js';
import type { Command } from '../command.js';
import { kubeconfigFlag } from '../hints.js';
import { table } from '../views/table.js';

const STDOUT = '-';

function reachOf({ role, namespace, deploysTo }: GrantReport): string {
  return role === 'deploy' ? deploysTo.join(', ') : (namespace ?? 'all');
}

function abilityOf(grant: GrantReport): string {
  if (grant.role === 'admin') return 'can do anything in the cluster';
  if (grant.role === 'view')
    return `can view ${grant.namespace ? `the namespace ${grant.namespace}` : 'every namespace'}`;
  return `can deploy to ${reachOf(grant)}${grant.namespace ? '' : ', and view every namespace'}`;
}

const CAUTIONS: Readonly<Record<string, string>> = {
  deploy: 'Whoever can deploy can get root on the minions, and so reach the games and the tokens of other namespaces.',
  admin: "An admin can take the masters' AWS role and the cluster's keys, and those outlast a revoke.",
};

export const accessGrant: Command<'access grant'> = {
  name: 'access grant',
  operands: '<name>',
  summary: 'make a kubeconfig that needs no AWS credentials, and can be revoked',
  flags: {
    role: { value: 'role', about: 'view, deploy or admin' },
    namespace: { short: 'n', value: 'name', about: 'limit it to this namespace' },
    expires: { value: 'duration', about: 'how long it lasts, such as 8h or 30d; else until it is revoked' },
    out: { value: 'file', about: 'where it goes, or - for stdout; else NAME.kubeconfig' },
    force: { about: 'replace a grant of this name, and overwrite the file' },
  },
  async run(session, [name = '']) {
    const { flags, progress, hints } = session;
    const operations = await import('../../operations/index.js');
    const [role, namespace, expires] = ['role', 'namespace', 'expires'].map((key) => flags.text(key));
    const request = operations.grantRequest({ name, role, namespace, expires });
    const [file, force] = [flags.text('out') ?? `${name}.kubeconfig`, flags.isOn('force')];
    let text: string | null = null;
    const deliver =
      file === STDOUT ? (made: string): void => void (text = made) : await operations.kubeconfigWriter(file, force);
    const grant = await operations.withCluster(session, (cluster) =>
      operations.grantAccess(cluster, request, { force, progress, deliver }),
    );
    const caution = CAUTIONS[grant.role];
    if (caution) progress({ kind: 'notice', text: caution });
    session.print({ ...grant, file: text ? null : file, text }, () =>
      text
        ? [text.trimEnd()]
        : [
            `Wrote ${file}. Until ${grant.expires ?? 'it is revoked'}, its holder ${abilityOf(grant)}.`,
            `Hand it over as you would a password. To use it: ${hints.program} status ${kubeconfigFlag(file)}`,
          ],
    );
  },
};

export const accessList: Command<'access list'> = {
  name: 'access list',
  summary: 'list the grants',
  async run(session) {
    const operations = await import('../../operations/index.js');
    const grants = await operations.withCluster(session, ({ client, signal }) => operations.listGrants(client, signal));
    const lines = table(session.paint, grants, {
      GRANT: ({ name }) => name,
      ROLE: ({ role }) => role,
      NAMESPACES: reachOf,
      STATE: ({ state }) => state,
      GRANTED: ({ granted }) => granted,
      EXPIRES: ({ expires }) => expires ?? 'never',
    });
    session.print({ grants }, () => (grants.length > 0 ? lines : ['There are no grants.']));
  },
};

export const accessRevoke: Command<'access revoke'> = {
  name: 'access revoke',
  operands: '<name>',
  summary: "stop a grant's kubeconfig from working",
  async run(session, [name = '']) {
    const operations = await import('../../operations/index.js');
    const { role } = await operations.withCluster(session, ({ client, signal }) =>
      operations.revokeGrant(client, name, signal),
    );
    session.print({ revoked: name, role }, () => [
      `Revoked ${name}.`,
      ...(role === 'view'
        ? []
        : ['What its holder deployed keeps running, and the Secrets that they read stay known.']),
    ]);
  },
};
