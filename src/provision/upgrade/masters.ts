// Upgrades the masters in place, one at a time, through templates/master/upgrade-*.sh.
import { consoleOutput, type Instance, required } from '../../aws/index.js';
import { MINUTE } from '../../base/clock.js';
import { DeadlineError, KubeUpError, messageOf } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { allEnded, done, notYet } from '../../base/wait.js';
import { architectureOf } from '../../config/index.js';
import { type KubeClient, waitOnCluster } from '../../kube/index.js';
import { type BootVersions, consoleTail, slotOf } from '../../machines/index.js';
import { replaceRemedy } from '../masters/boot-watch.js';
import { askIfReady, connectToCluster } from '../masters/connection.js';
import { type MasterJob, runOnMaster } from '../masters/run-script.js';
import { slotIn } from '../masters/slots.js';
import type { Session } from '../session.js';
import { mastersIn } from '../survey/inventory.js';
import type { Survey } from '../survey/survey.js';
import { plain } from '../versions/support.js';
import { etcdInBetween } from './etcd.js';

// Long enough for a script to wait for an earlier one, give up on the new version, and go back.
const SCRIPT_MS = 25 * MINUTE;
// The script of a command that was stopped may still have a master away.
const RETURN_MS = 8 * MINUTE;

interface Reached extends Instance {
  readonly client: KubeClient;
}

export interface Masters {
  readonly all: readonly Reached[];
  readonly versions: BootVersions;
  /** The image of the pods that start the scripts. */
  readonly nodeImage: string;
}

export async function reachMasters(session: Session, survey: Survey, versions: BootVersions): Promise<Masters> {
  const { store, inventory } = survey;
  const reach = async (master: Instance): Promise<Reached> => {
    const { publicIp } = required(slotIn(inventory, slotOf(master)).address, "master's address");
    return { ...master, client: required(await connectToCluster(session, store, publicIp), 'client for a master') };
  };
  const { nodeImage } = required(store.cluster, 'record').settings;
  return { all: await Promise.all(mastersIn(inventory).map(reach)), versions, nodeImage };
}

interface Run {
  readonly title: string;
  readonly script: MasterJob['script'];
  readonly variables?: MasterJob['variables'];
  readonly remedy?: string;
}

/** The script is followed through another master where there is one, since its own may not come back. */
export function runOn(
  session: Session,
  { all, versions, nodeImage }: Masters,
  master: Reached,
  run: Run,
): Promise<string> {
  const { title, script, remedy } = run;
  const arch = architectureOf(master.type);
  const sums = versions.checksums[arch];
  const variables = {
    ...{ NODE: master.id, ARCH: arch, KUBERNETES_VERSION: versions.kubernetes },
    ...{ KUBEADM_SUM: sums.kubeadm, KUBELET_SUM: sums.kubelet, KUBECTL_SUM: sums.kubectl },
    ...run.variables,
  };
  const { client } = all.find((other) => other !== master) ?? master;
  const job = { script, node: master.id, image: nodeImage, variables };
  return reported(session.progress, title, async (update) => {
    // The refusals of an API server that restarts are expected, and would read as failures.
    const onSaw = (saw: string): void =>
      update(/Cannot reach|forbidden|shutting down/.test(saw) ? 'the API server is restarting' : saw);
    try {
      return await runOnMaster(client, job, { ...session, onSaw, remedy, withinMs: SCRIPT_MS });
    } catch (cause) {
      if (!(cause instanceof DeadlineError)) throw cause;
      const output = consoleTail(await consoleOutput(session.aws, master.id).catch(() => ''));
      throw new KubeUpError(cause.message, { cause, output, remedy: replaceRemedy(master.id) });
    }
  });
}

/** So that no master is taken away while etcd depends on it. */
function untilAllServe(session: Session, { all }: Masters): Promise<void> {
  const remedy = 'See what is amiss with `kube-up status`. `kube-up replace ID` gives a master a new machine.';
  const waiting = { ...session, withinMs: RETURN_MS, remedy };
  return waitOnCluster('every master to serve', waiting, async () => {
    for (const { id, client } of all) {
      const failure = await askIfReady(client, session.signal).then(() => undefined, messageOf);
      if (failure !== undefined) return notYet(`${id} does not. ${failure}`);
    }
    return done(undefined);
  });
}

/** It changes nothing that runs. Returns, by master, the image that its etcd must run before the upgrade. */
export async function prepareMasters(session: Session, masters: Masters): Promise<Map<string, string>> {
  const inBetween = new Map<string, string>();
  const prepare = async (master: Reached): Promise<void> => {
    const title = `Download Kubernetes ${plain(masters.versions.kubernetes)} to ${master.id}`;
    const answer = await runOn(session, masters, master, { title, script: 'upgrade-prepare' });
    const [running = '', wanted = ''] = answer.trim().split(' ');
    const image = etcdInBetween(running, wanted);
    if (image) inBetween.set(master.id, image);
  };
  await allEnded(masters.all.map(prepare));
  return inBetween;
}

/** Every member has its patch release before any has the next minor. */
export async function patchEtcd(
  session: Session,
  masters: Masters,
  images: ReadonlyMap<string, string>,
): Promise<void> {
  for (const master of masters.all) {
    const image = images.get(master.id);
    if (!image) continue;
    await untilAllServe(session, masters);
    const title = `Give ${master.id} etcd ${image.replace(/.*:/, '')} first`;
    await runOn(session, masters, master, { title, script: 'upgrade-etcd', variables: { ETCD_IMAGE: image } });
  }
}

export async function upgradeMasters(session: Session, masters: Masters): Promise<void> {
  const version = plain(masters.versions.kubernetes);
  for (const [n, master] of masters.all.entries()) {
    await untilAllServe(session, masters);
    await runOn(session, masters, master, {
      title: `Upgrade the master ${master.id} to ${version}`,
      script: 'upgrade-master',
      variables: { IS_FIRST: String(n === 0) },
      remedy: `Matches go on. If the cause is in that machine, \`kube-up replace ${master.id}\` gives its disk to a new one, which boots ${version}.`,
    });
  }
  await untilAllServe(session, masters);
}
