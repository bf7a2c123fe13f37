// Whether a cluster can work in a VPC whose settings it may not change.
import { isIPv4 } from 'node:net';
import * as cloud from '../../aws/index.js';
import { cidrHasAddress, cidrsOverlap, parseCidr } from '../../base/cidr.js';
import { UsageError } from '../../base/errors.js';
import type { ClusterSettings } from '../../config/index.js';
import { CLUSTER_TAG } from '../../machines/index.js';
import type { Place } from '../../reports/types.js';
import type { BorrowedVpc } from '../survey/borrowed-vpc.js';
import { checkAcl } from './acl.js';
import { describeRule } from './rules.js';

const AWS_RESOLVER = 'AmazonProvidedDNS';
const PRIVATE_RANGES = ['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16'];
const MOST_SHOWN = 5;

function someOf(all: readonly string[]): string {
  const distinct = [...new Set(all)];
  const more = distinct.length - MOST_SHOWN;
  return distinct.slice(0, MOST_SHOWN).join(', ') + (more > 0 ? `, and ${more} more` : '');
}

export const ATTACH_GATEWAY =
  'Attach an internet gateway to it. kube-up changes nothing in a VPC that it did not make.';

export const lacksGateway = (id: string): string =>
  `The VPC ${id} has no internet gateway, so players could not reach the games.`;

/** Refuses a VPC that no setting would make usable. */
export function requireUsable({ id, details, gateway }: BorrowedVpc, { region, account }: Place): cloud.VpcDetails {
  if (!details) {
    throw new UsageError(`The account ${account} has no VPC ${id} in ${region}.`, {
      remedy: 'Check --vpc, --region and the profile. Without --vpc, a new cluster gets a VPC of its own.',
    });
  }
  if (details.owner && details.owner !== account) {
    throw new UsageError(
      `The VPC ${id} is shared by the account ${details.owner}, which alone can make subnets in it.`,
      {
        remedy: "Use that account's credentials, or leave --vpc out and peer the cluster's own VPC with it.",
      },
    );
  }
  const owner = details.tags[CLUSTER_TAG];
  if (owner !== undefined) {
    throw new UsageError(`The VPC ${id} belongs to the cluster ${JSON.stringify(owner)}, and goes when that does.`, {
      remedy: 'Name a VPC that kube-up did not make.',
    });
  }
  if (!gateway) throw new UsageError(lacksGateway(id), { remedy: ATTACH_GATEWAY });
  return details;
}

/** Refuses a VPC in which no name would resolve. */
export function checkDns({ id, blocks, dhcpOptionsId }: cloud.VpcDetails, isOn: boolean, named: string[]): string[] {
  const others = named.filter((server) => server !== AWS_RESOLVER);
  if (others.length === 0) {
    if (isOn) return [];
    throw new UsageError(`The VPC ${id} has DNS support off and no DNS server of its own, so no machine could boot.`, {
      remedy: 'Turn its attribute enableDnsSupport on.',
    });
  }
  const isIn = (ranges: readonly string[], server: string): boolean =>
    isIPv4(server) && ranges.some((range) => cidrHasAddress(parseCidr(range), server));
  const asks = `By the DHCP options ${dhcpOptionsId} of ${id}, machines ask ${others.join(', ')} for names.`;
  if ((isOn ? named : others).every((server) => isIn(PRIVATE_RANGES, server) && !isIn(blocks, server))) {
    throw new UsageError(`${asks} The cluster's route table would have no way there, so no machine could boot.`, {
      remedy: `Add a server inside the VPC to those options, or ${AWS_RESOLVER} with DNS support on. Or leave --vpc out and use peering.`,
    });
  }
  return [`${asks} A boot fails unless they answer the node range, for public names too.`];
}

/** A rule that trusts the VPC's block, or everyone, will trust the games too. */
export function cautionsOnGroups(groups: readonly cloud.SecurityGroup[], nodeCidr: string): string[] {
  const open = groups
    .filter(({ tags }) => !(CLUSTER_TAG in tags))
    .flatMap(({ id, name, rules }) => rules.map((rule) => ({ id, name, rule, source: parseCidr(rule.cidr) })))
    .filter(({ rule, source }) => rule.protocol !== 'icmp' && cidrsOverlap(source, parseCidr(nodeCidr)))
    // What is open to everyone is the least likely to be private.
    .sort((a, b) => b.source.prefix - a.source.prefix)
    .map(({ id, name, rule }) => `${id} (${name}: ${describeRule(rule)})`);
  return open.length > 0 ? [`Games, and a player who takes one over, will get through ${someOf(open)}.`] : [];
}

/** The cluster's table starts with none of the VPC's ways to other networks. */
function cautionsOnRoutes({ routeTables }: BorrowedVpc): string[] {
  const routes = routeTables.flatMap(({ routes }) => routes).filter(({ otherNetwork }) => otherNetwork);
  const ways = routes.flatMap(({ destination, prefixListId, otherNetwork }) => {
    const to = destination ?? prefixListId;
    return to ? `${to} through ${otherNetwork}` : [];
  });
  const unseen = routes.flatMap(({ destination, prefixListId, otherNetwork }) =>
    destination === cloud.EVERYWHERE ? `the networks behind ${otherNetwork}` : (prefixListId ?? []),
  );
  return [
    ...(ways.length > 0
      ? [`The VPC has routes to ${someOf(ways)}. Games get one only if you add it to the cluster's route table.`]
      : []),
    ...(unseen.length > 0 ? [`The cluster's ranges could not be checked against ${someOf(unseen)}.`] : []),
  ];
}

/** Returns what the user should know of a cluster there. The rights to read DNS settings and ACLs are optional. */
export async function checkVpc(
  aws: cloud.Aws,
  vpc: BorrowedVpc,
  details: cloud.VpcDetails,
  settings: ClusterSettings,
): Promise<string[]> {
  const { id, dhcpOptionsId, blocksPublicAccess, isDedicated } = details;
  const ifAllowed = async (what: string, check: () => Promise<string[]>): Promise<string[]> =>
    (await cloud.unless(cloud.isDenied, check())) ?? [
      `The ${what} of ${id} could not be checked. That needs the statement OnlyToCheckYourVpc of docs/iam-policy.json.`,
    ];
  const dns = await ifAllowed('DNS settings', async () =>
    checkDns(
      details,
      await cloud.hasDnsSupport(aws, id),
      dhcpOptionsId ? await cloud.dnsServersIn(aws, dhcpOptionsId) : [],
    ),
  );
  const acl = await ifAllowed('default network ACL', async () => {
    const found = await cloud.findDefaultAcl(aws, id);
    return found ? checkAcl(found, id, settings) : [];
  });
  return [
    ...dns,
    ...acl,
    ...(blocksPublicAccess ? [`Block Public Access is on for ${id}. The cluster works only if it is excluded.`] : []),
    ...(isDedicated ? [`Every instance in ${id} is a dedicated one, which costs more than this plan counts.`] : []),
    ...cautionsOnGroups(await cloud.findSecurityGroups(aws, { 'vpc-id': [id] }), settings.nodeCidr),
    ...cautionsOnRoutes(vpc),
  ];
}
