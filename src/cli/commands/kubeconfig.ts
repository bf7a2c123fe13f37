import type { Command } from '../command.js';

export const kubeconfig: Command<'kubeconfig'> = {
  name: 'kubeconfig',
  summary: "print the cluster's kubeconfig, or merge it into your own",
  flags: { merge: { about: 'add it to $KUBECONFIG or ~/.kube/config; down takes it out again' } },
  async run(session) {
    const operations = await import('../../operations/index.js');
    const { kubeconfig, contextName: context } = await operations.asOperator(session, (cluster) => cluster);
    if (!session.flags.isOn('merge')) {
      session.print({ kubeconfig: kubeconfig.path, context, current: true }, () => [kubeconfig.text.trimEnd()]);
      return;
    }
    const { path, current } = await operations.mergeKubeconfig(kubeconfig.text, session.env);
    session.print({ kubeconfig: path, context, current }, () => [
      `${path} now has the context ${context}.`,
      current ? 'It is the current one.' : `To switch to it: kubectl config use-context ${context}`,
    ]);
  },
};
