// The real programs that tests run against, most of them from conda-forge.
import { mkdir, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { foldersFrom } from '../../src/base/folders.js';
import type { LocalContext } from '../../src/local/context.js';
import { condaEnvironment } from '../../src/local/index.js';
import { condaFolder } from '../../src/local/setup/conda.js';
import { NODE } from '../../src/local/setup/image.js';
import { installPrometheus } from './prometheus.js';

const PACKAGES = [
  'python=3.13',
  'moto=5.1.22',
  'flask',
  'flask-cors',
  'boto3',
  'etcd',
  'kubernetes-server=1.34.3',
  'kubernetes-node=1.34.3',
  'kubernetes-client=1.34.3',
  'shellcheck',
  'actionlint',
];

const PROGRAMS = [
  'actionlint',
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubeadm',
  'kubectl',
  'moto_server',
  'shellcheck',
];

export const CONTEXT: LocalContext = {
  env: process.env,
  confirm: () => Promise.resolve(true),
  progress(event) {
    if (event.kind === 'started') console.error(event.step);
  },
};

export const { cache } = foldersFrom(process.env);

/** Goes first on the tests' PATH. It holds only our programs, so that conda's own do not shadow the host's. */
export const TOOLS_FOLDER = join(cache, 'test-programs');

/** The Node major that the bundles run on in AWS, once `installNode` has run. */
export const NODE_PROGRAM = join(condaFolder(cache, NODE), 'bin', 'node');

export const installNode = (): Promise<string> => condaEnvironment(NODE, CONTEXT);

async function install(): Promise<string> {
  const [bin, others] = await Promise.all([
    condaEnvironment({ label: 'tests', packages: PACKAGES }, CONTEXT),
    installPrometheus(cache),
  ]);
  await rm(TOOLS_FOLDER, { recursive: true, force: true });
  await mkdir(TOOLS_FOLDER, { recursive: true });
  const paths = [...PROGRAMS.map((program) => join(bin, program)), ...others];
  for (const path of paths) await symlink(path, join(TOOLS_FOLDER, basename(path)));
  return bin;
}

let installed: Promise<string> | undefined;

/** Returns the folder of the whole environment's programs. */
export const installTestTools = (): Promise<string> => (installed ??= install());
