import { isDeepStrictEqual } from 'node:util';
import { KubeUpError, UsageError } from '../base/errors.js';
import type { KubeObject } from '../base/kube-object.js';
import { packageVersion } from '../base/package-files.js';
import { done } from '../base/wait.js';
import { ifPresent, type KubeApi } from '../kube/index.js';
import { Deployment, Namespace } from '../resources/core/index.js';
import { ANNOTATIONS, SYSTEM_NAMESPACE } from '../resources/index.js';
import { builtBundle, collectBundles, type Program } from './bundles.js';
import { type ControllerSettings, portSettingsOf, SETTINGS_VARIABLE } from './controller-settings.js';
import { applyInOrder, outOfDate } from './converge.js';
import { type InstallSettings, objectsForCluster, objectsForProcess } from './objects.js';
import { CONTROLLER, lookAtKinds, persist, type Waiting } from './waiting.js';

export interface InstallOptions extends Waiting {
  /** Where the gzipped programs come from: the package's own, by default. */
  readonly readBundle?: (program: Program) => Buffer;
}

/** Compares versions such as `1.10.0` and `1.9.0-beta.2`. A pre-release comes before its release. */
export function isNewerVersion(version: string, than: string): boolean {
  const compare = (a = '', b = ''): number => a.localeCompare(b, 'en', { numeric: true });
  const parts = (text: string): string[] => text.replace(/\+.*/, '').split(/-(.*)/);
  const [[release, tag], [otherRelease, otherTag]] = [parts(version), parts(than)];
  const byTag = tag && otherTag ? compare(tag, otherTag) : Number(!tag) - Number(!otherTag);
  return (compare(release, otherRelease) || byTag) > 0;
}

/** The release that is installed, if it is newer than this one. */
async function newerRelease(api: KubeApi): Promise<string | undefined> {
  const namespace = await ifPresent(api.get(Namespace, { name: SYSTEM_NAMESPACE }));
  const version = namespace?.metadata.annotations?.[ANNOTATIONS.version];
  return version && isNewerVersion(version, packageVersion()) ? version : undefined;
}

/** A newer release's controller is left alone, so a change to its settings must be refused rather than dropped. */
async function refuseChanges(api: KubeApi, settings: InstallSettings, version: string): Promise<void> {
  const container = (await ifPresent(api.get(Deployment, CONTROLLER)))?.spec.template.spec.containers[0];
  const text = container?.env?.find(({ name }) => name === SETTINGS_VARIABLE)?.value ?? '{}';
  const { portRanges, reservedPorts } = JSON.parse(text) as Partial<ControllerSettings>;
  const hasSamePorts = isDeepStrictEqual({ portRanges, reservedPorts }, portSettingsOf(settings));
  if (hasSamePorts && container?.image === settings.nodeImage) return;
  throw new KubeUpError(
    `The controller is of kube-up ${version}, and ${packageVersion()} cannot change or repair it.`,
    {
      remedy: `Run the same command with kube-up ${version} or later.`,
    },
  );
}

async function pending(api: KubeApi, settings: InstallSettings, readBundle = builtBundle): Promise<KubeObject[]> {
  const newer = await newerRelease(api);
  if (!newer) return outOfDate(api, objectsForCluster(settings, readBundle));
  await refuseChanges(api, settings, newer);
  return [];
}

/** Whether `installAll` would write nothing. */
export async function isInstalled(api: KubeApi, settings: InstallSettings): Promise<boolean> {
  return (await pending(api, settings)).length === 0;
}

/** Installs, upgrades or repairs the controller and the agent. It writes only what differs, and needs no node. */
export async function installAll(
  api: KubeApi,
  settings: InstallSettings,
  options: InstallOptions,
): Promise<{ changed: boolean }> {
  const { readBundle = builtBundle, signal } = options;
  let changed = false;
  await persist('the controller to be installed', options, async () => {
    const objects = await pending(api, settings, readBundle);
    if (objects.length === 0) return done(undefined);
    changed = true;
    await collectBundles(
      api,
      objectsForCluster(settings, readBundle).map(({ metadata }) => metadata.name),
    );
    return done(await applyInOrder(api, objects, signal));
  });
  return { changed };
}

/** Installs all but the controller's pod, for a plain process that the API server can reach at `address`. */
export async function installForProcess(api: KubeApi, address: string, waiting: Waiting): Promise<void> {
  if (await ifPresent(api.get(Deployment, CONTROLLER))) {
    throw new UsageError('This cluster runs a controller of its own, and --install would cut it off.', {
      remedy: `Use another API server, or first delete the Deployment ${CONTROLLER.name} in ${CONTROLLER.namespace}.`,
    });
  }
  const newer = await newerRelease(api);
  if (newer) {
    throw new UsageError(`kube-up ${newer} is installed here, and ${packageVersion()} will not downgrade it.`, {
      remedy: `Use kube-up ${newer} or later.`,
    });
  }
  await applyInOrder(api, await outOfDate(api, objectsForProcess(address)), waiting.signal);
  await persist('the new kinds to be served', waiting, () => lookAtKinds(api));
}

export async function checkInstalled(api: KubeApi): Promise<void> {
  const look = await lookAtKinds(api);
  if (!look.done) throw new UsageError(`kube-up is not installed here: ${look.saw}.`, { remedy: 'Add --install.' });
}
