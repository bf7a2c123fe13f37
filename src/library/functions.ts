import { checkSettings } from '../config/index.js';
import type { OperationContext } from '../operations/context.js';
import { explainFileFailure } from '../operations/failures.js';
import * as operations from '../operations/index.js';
import type {
  BackupReport,
  ChangeReport,
  CheckReport,
  ClusterLink,
  DownReport,
  LinkReport,
  StatusReport,
  StoredBackup,
  UnlinkReport,
  UpReport,
} from '../reports/types.js';
import { checked } from './check-request.js';
import type {
  ChangeOptions,
  CheckOptions,
  DownOptions,
  GrowOptions,
  LinkOptions,
  ReadOptions,
  ReplaceOptions,
  RestoreOptions,
  ShrinkOptions,
  StatusOptions,
  UnlinkOptions,
  UpgradeOptions,
  UpOptions,
} from './options.js';

/** Creates the cluster, finishes a half-made one, or repairs one that has drifted. It never removes a healthy node. */
export async function up({ dryRun, machines, internet, ...options }: UpOptions = {}): Promise<UpReport> {
  return operations.up(contextOf(options), checked({ dryRun, machines, internet })).catch(explained);
}

/** Adds minions, and resolves when they can take game servers. */
export async function grow({ dryRun, count, to, group, ...options }: GrowOptions = {}): Promise<ChangeReport> {
  return operations.grow(contextOf(options), checked({ dryRun, count, to, group })).catch(explained);
}

/** Drains minions, waits for their matches to end, and removes them. */
export async function shrink(all: ShrinkOptions = {}): Promise<ChangeReport> {
  const { dryRun, count, to, group, nodes, deadlineMs, force, ...options } = all;
  const request = { dryRun, count, to, group, nodes, deadlineMs, force };
  return operations.shrink(contextOf(options), checked(request)).catch(explained);
}

/** Renews the outdated machines, or those that are named, and waits for the matches on the old ones. */
export async function replace(all: ReplaceOptions = {}): Promise<ChangeReport> {
  const { dryRun, nodes, group, share, keepImage, deadlineMs, force, ...options } = all;
  const request = { dryRun, nodes, group, share, keepImage, deadlineMs, force };
  return operations.replace(contextOf(options), checked(request)).catch(explained);
}

/** Moves Kubernetes to a later version, one minor at most, and then renews the machines as `replace` does. */
export async function upgrade(all: UpgradeOptions = {}): Promise<ChangeReport> {
  const { dryRun, kubernetes, image, share, keepImage, deadlineMs, force, ...options } = all;
  const request = { dryRun, kubernetes, image, share, keepImage, deadlineMs, force };
  return operations.upgrade(contextOf(options), checked(request)).catch(explained);
}

/** Takes the cluster back to a backup. What changed since is lost, but no match. */
export async function restore({ dryRun, backup, ...options }: RestoreOptions = {}): Promise<ChangeReport> {
  return operations.restore(contextOf(options), checked({ dryRun, backup })).catch(explained);
}

/** A sick or absent cluster is no error: see `exists` and `problems`. */
export async function status({ kubeconfig, ...options }: ReadOptions = {}): Promise<StatusReport> {
  return operations.status({ ...contextOf(options), kubeconfig }).catch(explained);
}

/** Plays a short match on each minion. A broken link is no error: see `ok` and `broken`. */
export async function check({ timeoutMs, kubeconfig, ...options }: CheckOptions = {}): Promise<CheckReport> {
  return operations.check({ ...contextOf(options), kubeconfig }, { timeoutMs }).catch(explained);
}

/** Deletes all that the cluster owns. On AWS it needs `name`, or else `confirm`. */
export async function down({ dryRun, force, keepBackups, ...options }: DownOptions = {}): Promise<DownReport> {
  return operations
    .down(contextOf(options), checked({ dryRun, force, keepBackups, unattended: !options.confirm }))
    .catch(explained);
}

/** Takes a backup now, and resolves once it has been downloaded and checked. Backups must be turned on. */
export async function backup(options: StatusOptions = {}): Promise<BackupReport> {
  return operations.backup(contextOf(options)).catch(explained);
}

/** Newest first. It needs no master. */
export async function listBackups(options: StatusOptions = {}): Promise<StoredBackup[]> {
  return operations.listBackups(contextOf(options)).catch(explained);
}

/** Lets this cluster allocate servers in another, and resolves once its controller has had an answer from there. */
export async function link(all: LinkOptions): Promise<LinkReport> {
  const { dryRun, other, otherRegion, otherProfile, otherCredentials, namespace, otherNamespace, ...rest } = all;
  const { priority, weight, ownPriority, ownWeight, ...options } = rest;
  const whom = { other, otherRegion, otherProfile, otherCredentials };
  const terms = { namespace, otherNamespace, priority, weight, ownPriority, ownWeight };
  return operations.link(contextOf(options), checked({ dryRun, ...whom, ...terms })).catch(explained);
}

/** Removes a link from both clusters. One that does not exist is no error: see `found`. */
export async function unlink(all: UnlinkOptions): Promise<UnlinkReport> {
  const { dryRun, other, otherRegion, otherProfile, otherCredentials, namespace, incoming, force, ...options } = all;
  const request = { dryRun, other, otherRegion, otherProfile, otherCredentials, namespace, incoming, force };
  return operations.unlink(contextOf(options), checked(request)).catch(explained);
}

export async function listLinks({ kubeconfig, ...options }: ReadOptions = {}): Promise<ClusterLink[]> {
  return operations.withCluster({ ...contextOf(options), kubeconfig }, operations.listLinks).catch(explained);
}

function explained(error: unknown): never {
  throw explainFileFailure(error);
}

function contextOf(options: ChangeOptions): OperationContext {
  const { credentials, mfaCode, home, onProgress, signal, confirm, ...settings } = options;
  signal?.throwIfAborted();
  return {
    settings: checkSettings(settings),
    env: home ? { ...process.env, KUBE_UP_HOME: home } : process.env,
    progress: onProgress ?? (() => undefined),
    confirm: confirm ?? (() => Promise.resolve(true)),
    signal,
    credentials,
    login: { mfaCode },
  };
}
