import { KubeUpError, messageOf, UsageError } from '../base/errors.js';
import { foldersFrom } from '../base/folders.js';
import { targetOf } from '../config/index.js';
import { isUnreachable, keyOf } from '../kube/index.js';
import * as local from '../local/index.js';
import * as provision from '../provision/index.js';
import { CLUSTER_INFO, type ClusterInfo, clusterInfoOf } from '../reports/cluster-info.js';
import type { Problem } from '../reports/types.js';
import { type Cluster, withKubeconfig } from './access/with-kubeconfig.js';
import { explainAbsentController } from './failures.js';

/** What every operation is given, by the CLI or by the public functions. */
export type OperationContext = local.LocalContext &
  Pick<provision.CommandOptions, 'settings' | 'credentials' | 'login'> & {
    /** The path of a kubeconfig. With one, nothing asks AWS. */
    readonly kubeconfig?: string;
  };

export type { Cluster };

/** The options of a provision command, aimed at one cloud. */
export type CloudAccess = provision.ChangeOptions;
type ClusterWork<T> = (cluster: provision.OpenCluster) => T | Promise<T>;

export const LOCAL_REGION = 'us-east-1';

export const nameOf = ({ settings }: OperationContext): string => targetOf(settings).name;

function refuseKubeconfig({ kubeconfig }: OperationContext): void {
  if (kubeconfig === undefined) return;
  throw new UsageError(`This needs AWS credentials, and cannot work through the kubeconfig ${kubeconfig}.`, {
    remedy:
      'Ask an operator. If you are one, leave out --kubeconfig and KUBE_UP_KUBECONFIG, or give --name or --local.',
  });
}

/** AWS, or the emulator that `endpoint` names. */
export function remoteCloud(context: OperationContext): CloudAccess {
  refuseKubeconfig(context);
  const { env, ...rest } = context;
  return { ...rest, folders: foldersFrom(env) };
}

/** A local cloud keeps the region that it was started with, whatever this shell's AWS_REGION is. */
export function localCloud(
  context: OperationContext,
  { endpoint, credentials, region = LOCAL_REGION }: local.LocalCloud,
): CloudAccess {
  const { profile, ...settings } = context.settings;
  return remoteCloud({ ...context, credentials, settings: { ...settings, region, endpoint } });
}

/** The cloud that holds the cluster. Nothing, if it is local and not running. */
export async function findCloud(context: OperationContext): Promise<CloudAccess | undefined> {
  refuseKubeconfig(context);
  if (context.settings.local) {
    const running = await local.findCloud(nameOf(context), context.env);
    return running && localCloud(context, running);
  }
  if (!context.settings.endpoint && (await hasLocalCloud(context))) {
    const text = `A cluster named ${nameOf(context)} is on this machine, but this command goes to AWS. Did you forget --local?`;
    context.progress({ kind: 'notice', text });
  }
  return remoteCloud(context);
}

export async function requireCloud(context: OperationContext): Promise<CloudAccess> {
  const cloud = await findCloud(context);
  if (cloud) return cloud;
  const { message, remedy } = await whyNoLocalCloud(context);
  throw new KubeUpError(message, { remedy });
}

/** Through the kubeconfig if one was given, and otherwise as an operator. */
export function withCluster<T>(context: OperationContext, work: (cluster: Cluster) => T | Promise<T>): Promise<T> {
  const { kubeconfig: path, signal } = context;
  if (path !== undefined) return withKubeconfig(path, signal, work);
  return asOperator(context, ({ client, settings, place, kubeconfig: { masters }, contextName, linked }) => {
    const info = clusterInfoOf({ ...settings, ...place });
    return work({ client, info, contextName, masters, linked, signal });
  });
}

/** For work that needs the stored settings, or the operator's own kubeconfig. */
export async function asOperator<T>(context: OperationContext, work: ClusterWork<T>): Promise<T> {
  return usingCluster(await requireCloud(context), work);
}

export function requireInfo({ info }: Cluster): ClusterInfo {
  if (info) return info;
  throw new KubeUpError(`Cannot read the cluster's name and ports from the ConfigMap ${keyOf(CLUSTER_INFO)}.`, {
    remedy:
      'An operator must run `kube-up up` once with this release. A kubeconfig from `kube-up access grant` can then read it.',
  });
}

export async function usingCluster<T>(cloud: CloudAccess, work: ClusterWork<T>): Promise<T> {
  const cluster = await provision.openCluster(cloud);
  try {
    return await work(cluster);
  } catch (cause) {
    if (!isUnreachable(cause)) throw explainAbsentController(cause);
    throw new KubeUpError(messageOf(cause), {
      cause,
      remedy: 'If your address has changed, run `kube-up up --admin-cidr RANGE`. Otherwise read `kube-up logs master`.',
    });
  } finally {
    cluster.client.close();
  }
}

export async function localCloudNames({ env }: OperationContext): Promise<string[]> {
  return process.platform === 'linux' ? (await local.listClouds(env)).map(({ name }) => name) : [];
}

/** Whether it runs or not. */
export async function hasLocalCloud(context: OperationContext): Promise<boolean> {
  return (await localCloudNames(context)).includes(nameOf(context));
}

export async function whyNoLocalCloud(context: OperationContext): Promise<Problem> {
  const subject = nameOf(context);
  const names = await localCloudNames(context);
  if (names.includes(subject)) {
    return {
      code: 'local-cloud-stopped',
      subject,
      message: `The local cluster ${subject} is not running. It does not outlive a restart of this machine.`,
      remedy: 'Make it again with `kube-up up`, or remove what is left with `kube-up down`.',
    };
  }
  return {
    code: 'cluster-missing',
    subject,
    message: `This machine has no local cluster named ${subject}.`,
    remedy: names.length > 0 ? `It has: ${names.join(', ')}. Pick one with --name.` : 'Make one with `kube-up up`.',
  };
}
