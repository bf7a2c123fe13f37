// What is checked before the first create, so that a cluster that cannot work costs nothing.
import { isDeepStrictEqual } from 'node:util';
import { EVERYWHERE, hasKeyPair, isAlive, KNOWN_INSTANCE_TYPES } from '../../aws/index.js';
import { sum } from '../../base/collections.js';
import { UsageError } from '../../base/errors.js';
import { didYouMean } from '../../base/nearest.js';
import { counted } from '../../base/text.js';
import { architectureOf, masterCountOf, type NodeGroup, type Settings } from '../../config/index.js';
import {
  BOOT_VERSIONS,
  type Catalog,
  deadRoutes,
  headcounts,
  type ImageChoice,
  joinTokenFor,
  podRangeOf,
  renderUserData,
} from '../../machines/index.js';
import { checkMayUseS3 } from '../backups/bucket.js';
import { createClientAuthority } from '../masters/access.js';
import { checkRole } from '../masters/role-preflight.js';
import { hasData } from '../masters/slots.js';
import { freeAddressesOf, layoutFor, type Shape } from '../network/layout.js';
import { refuseTakenRange } from '../network/placement.js';
import type { Session } from '../session.js';
import { masterIn } from '../survey/inventory.js';
import type { Survey } from '../survey/survey.js';
import { checkVcpus, missingMasters, tryLaunches } from './account-limits.js';
import { askedZones, chooseZone, chooseZones, refuseCrowding, refuseMovedSubnet, type Want } from './zones.js';

/**
 * Checks what is about to launch, and each new value that a later launch will need. A stored value that has gone stale
 * stops only a launch. Returns the settings with their zone.
 */
export async function preflight(
  session: Session,
  catalog: Catalog,
  seen: Survey,
  { settings: given, images }: ImageChoice,
): Promise<Settings> {
  const { subnets } = seen.inventory;
  const stored = seen.store.cluster?.settings;
  const layout = layoutFor(seen.store.cluster, given, subnets);
  const asked = askedZones({ settings: given, layout }, stored, subnets);
  const settings = { ...given, zone: asked.kept[0] ?? given.zone };
  const short = headcounts(seen.machines, { settings }).filter(({ launch }) => launch > 0);
  const [minions, masters] = [sum(short, ({ launch }) => launch), missingMasters(seen, settings)];
  const launching = minions + masters;
  // A lost master must come back even if the minions that would follow it have no room.
  const isRecovery = !masterIn(seen.inventory) && hasData({ ...seen, boots: session.boots });
  if (launching > 0 && !isRecovery) checkRoom(seen, { settings, layout }, minions, masters);

  const needsMaster = masters > 0 || settings.masterType !== stored?.masterType;
  const gainsZone = asked.count > asked.kept.length;
  const before = ({ name }: NodeGroup): NodeGroup | undefined => stored?.groups.find((old) => old.name === name);
  const isDue = (group: NodeGroup, ...keys: (keyof NodeGroup)[]): boolean =>
    short.some((one) => one.group === group) ||
    keys.some((key) => !isDeepStrictEqual(before(group)?.[key], group[key]));
  const typed = settings.groups.filter((group) => gainsZone || isDue(group, 'instanceTypes'));
  const hasNewImage = settings.image !== stored?.image || !isDeepStrictEqual(images, seen.store.cluster?.images);
  const imaged = settings.groups.filter((group) => hasNewImage || isDue(group, 'diskGb', 'arch'));
  const wants = [
    ...(needsMaster ? [{ who: 'the master', types: [settings.masterType], stored: [] }] : []),
    ...typed.map((group) => ({
      who: `the group ${group.name}`,
      types: group.instanceTypes,
      stored: before(group)?.instanceTypes ?? [],
    })),
  ];
  const [offerings] = await Promise.all([
    wants.length > 0 ? catalog.offerings(settings) : undefined,
    (launching > 0 || settings.sshKey !== stored?.sshKey) && checkKeyPair(session, settings),
    needsMaster && checkMaster(session, catalog, { settings, images }),
    ...imaged.map((group) => checkDisk(catalog, { settings, images }, group)),
  ]);
  const { region } = session.place;
  if (offerings) for (const want of wants) checkSpelling(offerings, want, region);
  const zones = offerings ? chooseZones(offerings, wants, region, asked) : asked.kept;
  const zoned = { ...settings, zone: zones[0], zones: zones.length > 1 ? zones : undefined };
  refuseMovedSubnet({ settings: zoned, layout }, subnets);
  refuseTakenRange(seen, { settings: zoned, layout });
  if (launching > 0 && !isRecovery) refuseCrowding({ settings: zoned, layout });
  // A group may use any zone that sells its types, but each master is bound to its own.
  for (const [n, zone] of zones.entries()) {
    const bound = n === 0 ? wants : n < masterCountOf(settings) && needsMaster ? wants.slice(0, 1) : [];
    if (offerings) chooseZone(offerings, bound, { region, zone });
  }
  const outlook = { session, catalog, seen, settings: zoned, images, sold: offerings?.get(zones[0] ?? '') };
  await tryLaunches(outlook);
  await checkRole(outlook);
  await checkMayUseS3(session, seen.store, settings);
  if (launching > 0) await checkVcpus(outlook);
  return outlook.settings;
}

/** A real type that this region lacks may stay as a fallback, so that one file serves several regions. */
function checkSpelling(
  offerings: ReadonlyMap<string, ReadonlySet<string>>,
  { who, types, stored }: Want & { stored: readonly string[] },
  region: string,
): void {
  const real = [stored, KNOWN_INSTANCE_TYPES, ...offerings.values()].flatMap((some) => [...some]);
  const unknown = types.find((type) => !real.includes(type));
  if (!unknown) return;
  throw new UsageError(`AWS does not sell ${unknown}, for ${who}, in ${region}.${didYouMean(unknown, real)}`, {
    remedy: 'Name another instance type.',
  });
}

function checkRoom({ inventory }: Survey, shape: Shape, minions: number, masters: number): void {
  const { settings } = shape;
  const free = freeAddressesOf(shape, inventory.subnets);
  if (inventory.subnets.length > 0 && minions > free) {
    const room = counted(free, 'free address', 'free addresses');
    throw new UsageError(`The subnets have ${room}, and this needs ${minions}.`, { remedy: 'Ask for fewer minions.' });
  }
  const routes = inventory.routeTables[0]?.routes ?? [];
  const alive = inventory.instances.filter(isAlive);
  const ours = new Set([
    EVERYWHERE,
    ...alive.map((instance) => podRangeOf(instance, settings)),
    ...deadRoutes(routes, inventory.instances, settings),
  ]);
  const users = routes.filter(
    ({ destination, gatewayId }) => destination && gatewayId !== 'local' && !ours.has(destination),
  );
  const needed = 1 + users.length + alive.length + minions + masters;
  if (needed > settings.routeQuota) {
    throw new UsageError(
      `This size needs ${needed} routes, and the quota "Routes per route table" is ${settings.routeQuota}.`,
      {
        remedy: 'Ask for fewer minions, or have AWS raise the quota (L-93826ACB) and say so with --route-quota.',
      },
    );
  }
}

async function checkKeyPair({ aws }: Session, { sshKey }: Settings): Promise<void> {
  if (!sshKey || (await hasKeyPair(aws, sshKey))) return;
  throw new UsageError(`${aws.region} has no key pair named ${JSON.stringify(sshKey)}.`, {
    remedy: 'Import your public key into EC2 under that name, or leave --ssh-key out.',
  });
}

/** The master's boot script is the longer one, so if it fits in user-data, so does a minion's. */
async function checkMaster({ clock }: Session, catalog: Catalog, choice: ImageChoice): Promise<void> {
  const { settings } = choice;
  const arch = architectureOf(settings.masterType);
  await catalog.image(choice, arch);
  renderUserData({
    ...settings,
    role: 'master',
    start: 'create',
    masterAddresses: ['203.0.113.251', '203.0.113.252', '203.0.113.253'],
    arch,
    versions: BOOT_VERSIONS,
    joinToken: joinTokenFor('', ''),
    pullsFromEcr: true,
    masterPublicIp: '203.0.113.254',
    clientCaCert: (await createClientAuthority(settings.name, clock)).cert,
  });
}

async function checkDisk(catalog: Catalog, choice: ImageChoice, { name, arch, diskGb }: NodeGroup): Promise<void> {
  const image = await catalog.image(choice, arch);
  if (diskGb >= image.diskGb) return;
  throw new UsageError(
    `The image ${image.id} needs a disk of ${image.diskGb} GB, and the group ${name} has ${diskGb}.`,
    {
      remedy: 'Give the group a larger diskGb.',
    },
  );
}
