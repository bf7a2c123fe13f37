import { packageVersion } from '../../base/package-files.js';
import { applyExample, installAll, waitUntilServing } from '../../install/index.js';
import { step } from '../graph/step.js';
import { BOOT_MS, kubernetesApi as api, waitingOf } from './kubernetes-api.js';
import { masterNode, minionNodes } from './nodes.js';

export const deploy = step({
  title: 'Controller and agent',
  needs: { api },
  *review({ needsDeploy, store }) {
    if (!needsDeploy) return;
    const action = store.cluster?.deployedBy ? 'change' : 'create';
    yield {
      code: 'controller-differs',
      subject: 'controller',
      message: 'The controller and the agent are missing, or are not those of this release and these settings.',
      change: { action, what: `Controller and agent ${packageVersion()}` },
    };
  },
  async run(context, { api }) {
    if (!context.needsDeploy) return;
    const { changed } = await installAll(api, context.settings, context);
    const { store } = context;
    if (changed || !store.cluster?.deployedBy) await store.update('cluster', { deployedBy: packageVersion() });
  },
});

export const serving = step({
  title: 'Controller serving',
  needs: { api, deploy, masterNode },
  run: (context, { api }) => waitUntilServing(api, waitingOf(context, BOOT_MS)),
});

export const example = step({
  title: 'Example fleet',
  needs: { api, serving, minionNodes },
  run: (context, { api }) => applyExample(api, context.settings, context),
});
