import { UsageError } from '../../base/errors.js';
import { type Command, NAMESPACE } from '../command.js';

export const pullSecret: Command<'pull-secret'> = {
  name: 'pull-secret',
  operands: '<name>',
  summary: "store a private registry's login in the cluster; the password comes from stdin",
  flags: {
    registry: { value: 'host', about: 'the registry, such as ghcr.io' },
    username: { value: 'name', about: 'the user to log in as' },
    namespace: NAMESPACE,
  },
  async run(session, [name = '']) {
    const { flags } = session;
    const [registry, username] = [flags.text('registry'), flags.text('username')];
    if (!registry || !username) throw new UsageError('A pull secret needs --registry and --username.');
    const operations = await import('../../operations/index.js');
    const password = (await operations.readStdin('the password', session.signal)).replace(/\n+$/, '');
    if (!password) throw new UsageError('The password on stdin is empty.');
    const { namespace } = await operations.withCluster(session, async ({ client, namespace: own = 'default' }) => {
      const login = { name, namespace: flags.text('namespace') ?? own, registry, username, password };
      await operations.storePullSecret(client, login);
      return login;
    });
    session.print({ name, namespace, registry }, () => [
      `Stored the login to ${registry}. Name it in a fleet's pod template, beside containers:`,
      `  imagePullSecrets: [{ name: ${name} }]`,
    ]);
  },
};
