import { isDeepStrictEqual } from 'node:util';
import { KubeUpError } from '../base/errors.js';
import type { KubeObject } from '../base/kube-object.js';
import { packageVersion } from '../base/package-files.js';
import { done } from '../base/wait.js';
import { ifPresent, type KubeApi, type Waiting, waitOnCluster } from '../kube/index.js';
import { Deployment } from '../resources/core/index.js';
import { applyInOrder, deleteInOrder, outOfDate, stillPresent } from './apply.js';
import { builtBundle, collectBundles, type Program } from './bundles.js';
import { type ControllerSettings, portSettingsOf, SETTINGS_VARIABLE } from './controller-settings.js';
import { type DnsChanges, handOverToResolvers, pendingDns, startResolvers } from './dns.js';
import { backupRemains, type InstallSettings, objectsForCluster, pingRemains, scalerRemains } from './objects.js';
import { newerRelease } from './release.js';
import { CONTROLLER } from './readiness.js';
import { deleteIfStrategyDiffers, hasStandbys, type Stray, strayEndpoints } from './standbys.js';

export interface InstallOptions extends Waiting {
  /** Where the gzipped programs come from: the package's own, by default. */
  readonly readBundle?: (program: Program) => Buffer;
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

interface Pending {
  readonly objects: readonly KubeObject[];
  readonly obsolete: readonly KubeObject[];
  readonly strays: readonly Stray[];
  readonly dns?: DnsChanges;
}

async function pending(api: KubeApi, settings: InstallSettings, wanted: readonly KubeObject[]): Promise<Pending> {
  const newer = await newerRelease(api);
  if (newer) {
    await refuseChanges(api, settings, newer);
    return { objects: [], obsolete: [], strays: [] };
  }
  const [objects, obsolete, strays, dns] = await Promise.all([
    outOfDate(api, wanted),
    stillPresent(api, [
      ...(settings.scaler === 'removed' ? scalerRemains() : []),
      ...(settings.backup === 'removed' ? backupRemains() : []),
      ...(settings.ping === false ? pingRemains() : []),
    ]),
    strayEndpoints(api, settings),
    pendingDns(api, hasStandbys(settings)),
  ]);
  return { objects, obsolete, strays, dns };
}

/** Whether `installAll` would write nothing. */
export async function isInstalled(api: KubeApi, settings: InstallSettings): Promise<boolean> {
  const { objects, obsolete, strays, dns } = await pending(api, settings, objectsForCluster(settings, builtBundle));
  return objects.length === 0 && obsolete.length === 0 && strays.length === 0 && !dns;
}

/**
 * Installs, upgrades or repairs the controller, the agent, the scaler and each node's DNS resolver. It writes only what differs,
 * and needs no node.
 */
export async function installAll(
  api: KubeApi,
  settings: InstallSettings,
  options: InstallOptions,
): Promise<{ changed: boolean }> {
  const { readBundle = builtBundle, signal } = options;
  const wanted = objectsForCluster(settings, readBundle);
  const changed = { programs: false, dns: false };
  await waitOnCluster('the controller to be installed', options, async () => {
    const { objects, obsolete, strays, dns } = await pending(api, settings, wanted);
    await deleteInOrder(api, obsolete, signal);
    if (objects.length > 0) {
      changed.programs = true;
      await collectBundles(
        api,
        wanted.map(({ metadata }) => metadata.name),
      );
      for (const object of objects) {
        await deleteIfStrategyDiffers(api, object, signal);
        await applyInOrder(api, [object], signal);
      }
    }
    for (const { kind, ref } of strays) await ifPresent(api.delete(kind, ref, { signal }));
    if (dns) {
      changed.dns = true;
      await startResolvers(api, dns, signal);
    }
    return done(undefined);
  });
  if (changed.dns) await handOverToResolvers(api, options);
  return { changed: changed.programs || changed.dns };
}
