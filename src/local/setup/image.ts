import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { MINUTE } from '../../base/clock.js';
import { packagePath, readTemplate } from '../../base/package-files.js';
import { DEFAULT_NODE_IMAGE } from '../../config/defaults.js';
import { run } from '../programs.js';
import { buildOnce, cacheEntry } from './cache.js';
import { condaFolder, type CondaPackages } from './conda.js';

/** The folders of the two layers. What is cheap to change, in templates/local/machine, is copied to each disk instead. */
export interface MachineImage {
  readonly system: string;
  readonly software: string;
  /** The program that the software layer's CoreDNS was made from. The router runs it too. */
  readonly coredns: string;
}

export const KUBERNETES: CondaPackages = {
  label: 'kubernetes',
  packages: ['kubernetes-server=1.34.3', 'kubernetes-node=1.34.3', 'kubernetes-client=1.34.3', 'coredns=1.8.4'],
};

export function machineImage(cache: string): MachineImage {
  const systemInputs = [process.arch, readTemplate('local/build-system.sh')];
  const scripts = ['build-software.sh', 'build-containers.sh'].map((name) => readTemplate(`local/${name}`));
  const softwareInputs = [...scripts, ...KUBERNETES.packages, process.version, DEFAULT_NODE_IMAGE];
  return {
    system: cacheEntry(cache, 'system', systemInputs),
    software: cacheEntry(cache, 'software', [...systemInputs, ...softwareInputs]),
    coredns: join(condaFolder(cache, KUBERNETES), 'bin', 'coredns'),
  };
}

type OnLine = (line: string) => void;

export function buildSystem({ system }: MachineImage, onLine: OnLine): Promise<void> {
  return buildLayer(system, { script: 'build-system.sh', args: [], online: true }, onLine);
}

export function buildSoftware(
  { system, software }: MachineImage,
  kubernetesBin: string,
  onLine: OnLine,
): Promise<void> {
  const args = [system, kubernetesBin, process.execPath, DEFAULT_NODE_IMAGE];
  return buildLayer(software, { script: 'build-software.sh', args, online: false }, onLine);
}

interface Recipe {
  readonly script: string;
  readonly args: readonly string[];
  readonly online: boolean;
}

function buildLayer(layer: string, { script, args, online }: Recipe, onLine: OnLine): Promise<void> {
  return buildOnce(layer, async () => {
    // It holds setuid programs that get no updates, so only root may reach into it.
    await mkdir(layer, { mode: 0o700 });
    // If we are killed, the build's processes and mounts go with us.
    const namespaces = ['--pid', '--fork', '--kill-child', '--mount-proc', ...(online ? [] : ['--net'])];
    const build = ['bash', packagePath('templates', 'local', script), layer, ...args];
    await run(['setpriv', '--pdeathsig', 'KILL', 'unshare', ...namespaces, ...build], {
      withinMs: 45 * MINUTE,
      remedy: online ? "Check that this machine can reach Debian's packages, then run the same command." : undefined,
      onLine,
    });
  });
}
