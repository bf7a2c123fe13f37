// Each launch's token is stored before its call, so that no kill and no lost reply launches anything twice.
import { randomUUID } from 'node:crypto';
import * as cloud from '../aws/index.js';
import { SECOND } from '../base/clock.js';
import { groupBy, sum } from '../base/collections.js';
import { architectureOf, type NodeGroup } from '../config/index.js';
import { joinTokenFor } from './boot/join-token.js';
import { type Boot, type MasterBoot, renderUserData } from './boot/user-data.js';
import { inputsTag, type StoredInputs } from './inputs.js';
import { inSlot, tagsFor } from './tags.js';

/** How long a search gets to show what a command may or may not have made before it stopped. */
export const DOUBT_MS = 45 * SECOND;

// What the record of launches may take. A scaler that launches every few seconds would pass it.
const RECORD_BYTES = cloud.PARAMETER_BYTES - 256;

/** With the settings, all that is needed to repeat one RunInstances call exactly. */
export interface Launch {
  readonly token: string;
  /** Absent for the master. */
  readonly group?: string;
  /** Which master. */
  readonly slot?: number;
  /** Where minions go. Only a repeat needs it, so it is kept only until the answer. */
  readonly subnetId?: string;
  readonly count: number;
  readonly type: string;
  readonly image: cloud.Image;
  readonly pinsClusterCa: boolean;
  readonly at: number;
  /** How many instances the reply had. Absent until one came. */
  readonly launched?: number;
}

export interface LaunchSite extends StoredInputs {
  readonly aws: cloud.Aws;
  /** Each launch's join token is made from it. */
  readonly joinKey: string;
  readonly clusterCaCert: string | undefined;
  readonly launches: () => readonly Launch[];
  readonly saveLaunches: (launches: Launch[]) => Promise<void>;
}

/** What tells one kind of machine from another. */
export type Order = { readonly diskGb: number; readonly network: cloud.LaunchRequest['network'] } & (
  | { readonly role: 'minion'; readonly group: NodeGroup; readonly masterPrivateIp: string }
  | ({ readonly role: 'master'; readonly group?: never; readonly slot: number; readonly dataDiskGb?: number } & Pick<
      MasterBoot,
      'masterPublicIp' | 'clientCaCert' | 'start' | 'elects'
    >)
);

const isRecent = ({ at }: Launch, now: number): boolean => now < at + cloud.CONSISTENCY_PATIENCE_MS;

const notAmong = (instances: readonly cloud.Instance[], { token, count, launched = count }: Launch): number =>
  launched - instances.filter(({ clientToken }) => clientToken === token).length;

interface Listing {
  readonly now: number;
  readonly instances: readonly cloud.Instance[];
  readonly launches: readonly Launch[];
}

/** How many instances of these launches may be unlisted only because EC2's searches trail its changes. */
export function unlistedOf({ launches, instances, now }: Listing, which: (launch: Launch) => boolean): number {
  // The call that got no answer may have been the last of its retries.
  const isDue = (launch: Launch): boolean =>
    isAnswered(launch) ? isRecent(launch, now) : now < launch.at + cloud.FAULT_PATIENCE_MS + DOUBT_MS;
  return sum(launches.filter(which).filter(isDue), (launch) => Math.max(0, notAmong(instances, launch)));
}

export const isAnswered = ({ launched }: Launch): boolean => launched !== undefined;

/** A launch that was not there at the last look may be new, though a slow clock has dated it. */
export function byOwnClock(launches: readonly Launch[], before: readonly Launch[], now: number): Launch[] {
  return launches.map((launch) => {
    const firstSeen =
      before.find(({ token }) => token === launch.token)?.at ?? Math.min(now, launch.at + cloud.CLOCK_SKEW_MS);
    return { ...launch, at: Math.max(launch.at, firstSeen) };
  });
}

/** The launch whose answer was never heard, if it asks for no more than is still missing. */
export function launchToRepeat(seen: Listing, group: string | undefined, missing: number): Launch | undefined {
  return seen.launches.find((launch) => {
    const unseen = notAmong(seen.instances, launch);
    const isUnanswered = launch.group === group && !isAnswered(launch);
    return isUnanswered && isRecent(launch, seen.now) && unseen > 0 && unseen <= missing;
  });
}

/** Launches as many as fit, up to `count`. EC2 may refuse all of a launch that is over a quota, so then half is tried. */
export function launch(
  site: LaunchSite,
  order: Order,
  wanted: Pick<Launch, 'count' | 'type' | 'image' | 'subnetId'>,
): Promise<cloud.Instance[]> {
  const at = Math.floor(site.aws.clock.now());
  // The time lets the join token expire an hour after this, however often its machine is started again.
  const token = `${at}.${randomUUID()}`;
  const pinsClusterCa = site.clusterCaCert !== undefined;
  const whose = order.role === 'master' ? { slot: order.slot } : { group: order.group.name };
  return send(site, order, { ...wanted, token, ...whose, pinsClusterCa, at }).catch((error: unknown) => {
    if (!cloud.isOverLaunchQuota(error) || wanted.count === 1) throw error;
    return launch(site, order, { ...wanted, count: Math.floor(wanted.count / 2) });
  });
}

/** Sends a stored launch again. It gives the instances of the first call if that arrived, and launches them if not. */
export async function repeatLaunch(site: LaunchSite, order: Order, stored: Launch): Promise<cloud.Instance[]> {
  try {
    return await send(site, order, stored);
  } catch (error) {
    // The first call did arrive, and only a search can tell what came of it.
    if (cloud.hasCode(error, 'IdempotentInstanceTerminated', 'IdempotentParameterMismatch')) {
      await keep(site, stored.token, answered(site, stored, stored.count));
    } else if (!cloud.isRefusal(error)) throw error;
    return [];
  }
}

/** The same stored launch must give the same request. */
function requestFor(
  site: LaunchSite,
  order: Order,
  { token, count, type, image, pinsClusterCa }: Launch,
): cloud.LaunchRequest {
  const { settings, versions } = site;
  const boot: Boot = {
    ...settings,
    ...order,
    versions,
    masterAddresses: site.masterAddresses,
    arch: order.group?.arch ?? architectureOf(type),
    joinToken: joinTokenFor(token, site.joinKey),
    pullsFromEcr: settings.instanceProfile !== undefined,
    ...(pinsClusterCa && { clusterCaCert: site.clusterCaCert }),
  };
  const tags = {
    ...tagsFor(settings, order.role, order.group?.name),
    ...inputsTag(site, order.group, { type, image }),
  };
  return {
    ...{ token, count, type, image, diskGb: order.diskGb, network: order.network },
    spot: order.group?.spot ?? false,
    terminationProtection: order.role === 'master',
    keyName: settings.sshKey,
    instanceProfile: settings.instanceProfile,
    tags,
    ...(order.role === 'master' && { tags: inSlot(order.slot, tags), dataDiskGb: order.dataDiskGb }),
    userData: renderUserData(boot),
  };
}

async function send(site: LaunchSite, order: Order, stored: Launch): Promise<cloud.Instance[]> {
  const { aws } = site;
  const request = requestFor(site, order, stored);
  await keep(site, stored.token, { ...stored, at: aws.clock.now() });
  let instances: cloud.Instance[];
  try {
    instances = await cloud.runInstances(aws, request);
  } catch (error) {
    // If this write fails too, the next command repeats the launch and is refused in the same way.
    if (cloud.isRefusal(error)) await keep(site, stored.token, undefined).catch(() => undefined);
    throw error;
  }
  await keep(site, stored.token, answered(site, stored, instances.length));
  // A reply never has the public address, so each is looked at again.
  return instances.map((one) => ({
    ...one,
    clientToken: stored.token,
    state: cloud.isAlive(one) ? 'pending' : one.state,
  }));
}

function answered({ aws }: LaunchSite, { subnetId: _, ...stored }: Launch, launched: number): Launch {
  return { ...stored, at: aws.clock.now(), launched };
}

/** Stores or forgets one launch, and drops those that any search shows by now. */
function keep({ aws, launches, saveLaunches }: LaunchSite, token: string, launch: Launch | undefined): Promise<void> {
  const others = launches().filter((other) => other.token !== token && isRecent(other, aws.clock.now()));
  return saveLaunches(fitting(launch ? [...others, launch] : others));
}

/** Forgets the oldest answered launches of the busiest group. Until a search shows its newer ones, it launches no more. */
function fitting(launches: Launch[]): Launch[] {
  if (Buffer.byteLength(JSON.stringify(launches)) <= RECORD_BYTES) return launches;
  const byGroup = groupBy(launches.filter(isAnswered), ({ group }) => group);
  const [[oldest] = []] = [...byGroup.values()].sort((a, b) => b.length - a.length);
  return oldest ? fitting(launches.filter((one) => one !== oldest)) : launches;
}
