import { packageVersion } from '../../base/package-files.js';
import { hasScaler } from '../../config/index.js';
import { applyExample, EXAMPLE, installAll, waitUntilServing } from '../../install/index.js';
import { keyOf } from '../../kube/index.js';
import { BOOT_MS, patienceWith } from '../../machines/index.js';
import { step } from '../graph/step.js';
import { settled } from '../minions/steps.js';
import { installSettingsOf } from '../records.js';
import { storedSettingsOf } from '../survey/facts.js';
import { kubernetesApi as api } from './api.js';
import { mastersRunning as masters } from './instance.js';

const deploy = step({
  title: 'Controller and agent',
  needs: { api },
  *review({ needsDeploy, store, settings }) {
    if (!needsDeploy) return;
    const action = store.cluster?.deployedBy ? 'change' : 'create';
    const scaler = hasScaler(settings) ? ', the scaler' : '';
    yield {
      code: 'controller-differs',
      subject: 'controller',
      message: `The controller, the agent${scaler}${settings.ping ? ', the ping service' : ''} or the DNS resolvers are missing, or differ from this release and these settings.`,
      change: { action, what: `Controller${scaler && ', scaler'} and agent ${packageVersion()}` },
    };
  },
  async run(context, { api }) {
    if (!context.needsDeploy) return;
    await context.relock(context, async (locked, store) => {
      // Another `up` may have stored later settings.
      const { changed } = await installAll(
        api,
        { ...installSettingsOf(store, storedSettingsOf(locked, store)), place: locked.place },
        locked,
      );
      const { master, deployedBy } = store.cluster ?? {};
      if (changed || !deployedBy) await store.update('cluster', { deployedBy: packageVersion() });
      // So that `status` can give it while the master is down.
      const { gitVersion: kubernetes } = JSON.parse(await api.text({ path: '/version' })) as { gitVersion: string };
      if (master) await store.update('cluster', { master: { ...master, kubernetes } });
    });
  },
});

export const serving = step({
  title: 'Controller serving',
  needs: { api, deploy, masters },
  run({ needsDeploy, ...context }, { api, masters }) {
    const patience = masters.map((master) => patienceWith(master, context.clock.now()));
    return waitUntilServing(api, { ...context, withinMs: needsDeploy ? BOOT_MS : Math.max(...patience) });
  },
});

/** Joins the goals only when it was asked for and is not there. */
export const example = step({
  title: 'Example fleet',
  needs: { api, serving, settled },
  review: () => [
    {
      code: 'example-missing',
      subject: EXAMPLE.name,
      message: 'The example fleet is missing.',
      change: { action: 'create', what: `Fleet ${keyOf(EXAMPLE)}` },
    },
  ],
  run: (context, { api }) => applyExample(api, context.settings, context),
});
