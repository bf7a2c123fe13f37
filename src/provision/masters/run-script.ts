// Runs one of templates/master/ as root on a master, through a pod. No master needs SSH.
import { createDecipheriv, generateKeyPairSync, type KeyObject, privateDecrypt, randomBytes } from 'node:crypto';
import { KubeUpError, messageOf } from '../../base/errors.js';
import { readTemplate } from '../../base/package-files.js';
import { lastLines, shellQuote } from '../../base/text.js';
import { done, notYet } from '../../base/wait.js';
import {
  type Draft,
  ifPresent,
  isForbidden,
  type KubeClient,
  pathOf,
  type Waiting,
  waitOnCluster,
} from '../../kube/index.js';
import { BOOT_MS, shellPart } from '../../machines/index.js';
import { hasFinished, Pod } from '../../resources/core/index.js';

// It is there before anything of ours is installed.
const NAMESPACE = 'kube-system';
const LABEL = 'kube-up.dev/master-script';

export interface MasterJob {
  readonly script: 'share-keys' | 'move-data' | `upgrade-${'prepare' | 'etcd' | 'master' | 'addons'}`;
  readonly node: string;
  readonly image: string;
  /** They are in the pod's spec, so none may be secret. */
  readonly variables?: Readonly<Record<string, string>>;
}

export function scriptFor({ script, variables = {} }: Pick<MasterJob, 'script' | 'variables'>): string {
  const shared = ['boot/common.sh', 'boot/control-plane.sh', 'master/common.sh'];
  const helpers = script.startsWith('upgrade-') ? ['boot/install.sh', 'master/upgrade-common.sh'] : ['boot/disk.sh'];
  return [
    'set -euo pipefail',
    ...Object.entries(variables).map(([name, value]) => `${name}=${shellQuote(value)}`),
    ...[...shared, ...helpers, `master/${script}.sh`].map(shellPart),
  ].join('\n');
}

function podFor(job: MasterJob, name: string, recipient: KeyObject): Draft<Pod> {
  const { script, node, image } = job;
  const env = {
    SCRIPT: Buffer.from(scriptFor(job)).toString('base64'),
    RECIPIENT: recipient.export({ type: 'spki', format: 'pem' }).toString(),
  };
  return {
    metadata: { name, namespace: NAMESPACE, labels: { [LABEL]: script } },
    spec: {
      nodeName: node,
      restartPolicy: 'Never',
      priorityClassName: 'system-node-critical',
      automountServiceAccountToken: false,
      hostPID: true,
      hostNetwork: true,
      tolerations: [{ operator: 'Exists' }],
      containers: [
        {
          name: 'script',
          image,
          command: ['node', '--eval', readTemplate('master/run.cjs')],
          env: Object.entries(env).map(([key, value]) => ({ name: key, value })),
          securityContext: { privileged: true },
        },
      ],
    },
  };
}

function unseal(log: string, privateKey: KeyObject): string | undefined {
  const parts = /^sealed (.*)$/m.exec(log)?.[1]?.split(' ') ?? [];
  const [key, nonce, tag, sealed] = parts.map((part) => Buffer.from(part, 'base64'));
  if (!key || !nonce || !tag || !sealed) return undefined;
  const decipher = createDecipheriv('aes-256-gcm', privateDecrypt(privateKey, key), nonce).setAuthTag(tag);
  return Buffer.concat([decipher.update(sealed), decipher.final()]).toString();
}

/** Returns what the script printed. It may take the API server away for a while. */
export async function runOnMaster(api: KubeClient, job: MasterJob, waiting: Waiting): Promise<string> {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 3072 });
  const ref = { namespace: NAMESPACE, name: `kube-up-${job.script}-${randomBytes(4).toString('hex')}` };
  const log = await waitOnCluster(
    `${job.script} to run on ${job.node}`,
    { withinMs: BOOT_MS, ...waiting },
    async () => {
      try {
        const pod = (await ifPresent(api.get(Pod, ref))) ?? (await api.create(Pod, podFor(job, ref.name, publicKey)));
        if (!hasFinished(pod))
          return notYet(
            pod.status?.containerStatuses?.[0]?.state?.waiting?.message ?? `${job.script} is running on ${job.node}`,
          );
        return done(await api.text({ path: pathOf(Pod, ref, 'log'), signal: waiting.signal }));
      } catch (error) {
        // An API server that has just started refuses everyone, and a new cluster has no service account yet.
        if (isForbidden(error)) return notYet(messageOf(error));
        throw error;
      }
    },
  );
  // Those of a command that was stopped go too.
  const fieldSelector = `spec.nodeName=${job.node},status.phase!=Pending,status.phase!=Running`;
  const query = { labelSelector: LABEL, fieldSelector };
  await api.text({ method: 'DELETE', path: pathOf(Pod, { namespace: NAMESPACE }), query }).catch(() => undefined);
  const output = unseal(log, privateKey);
  if (output !== undefined) return output;
  throw new KubeUpError(`${job.script} failed on the master ${job.node}.`, {
    output: lastLines(log, 20),
    remedy: waiting.remedy,
  });
}
