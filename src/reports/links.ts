// A cluster's links to others, from its record and its allocation policies.
import { isDeepStrictEqual } from 'node:util';
import { DAY } from '../base/clock.js';
import {
  ANNOTATIONS,
  clusterNameOf,
  type GameServerAllocationPolicy as Policy,
  isOwnPolicy,
  LABELS,
  withPort,
} from '../resources/index.js';
import type { ClusterLink, Problem } from './types.js';

/** From then on `status` warns, and `link` issues a new certificate. */
export const RENEW_BEFORE_MS = 90 * DAY;

/** The cluster at the other end of a link. */
export interface LinkedCluster {
  /** Tells it from its namesakes in other regions and accounts. It names the policy and the Secret that lead to it. */
  readonly id: string;
  readonly name: string;
  readonly region: string;
  readonly account: string;
  /** The one that reached it, if it is in another account. */
  readonly profile?: string;
}

export interface StoredLink extends LinkedCluster {
  /** In the cluster that sends the requests. */
  readonly namespace: string;
  /** In an incoming link: the namespace of this cluster in which the other may allocate. */
  readonly granted?: string;
  /** In an incoming link: the other's masters, which the security group lets in. */
  readonly admitted?: readonly string[];
  /** This cluster's masters, as the other knows them. None, until a `link` has finished. */
  readonly announced: readonly string[];
}

export interface StoredLinks {
  readonly outgoing: readonly StoredLink[];
  readonly incoming: readonly StoredLink[];
}

export interface LinkFacts {
  readonly links: StoredLinks;
  /** The masters' public addresses. */
  readonly addresses: readonly string[];
}

export const NO_LINKS: StoredLinks = { outgoing: [], incoming: [] };

/** Each once. */
export const linkedClusters = ({ outgoing, incoming }: StoredLinks): LinkedCluster[] => [
  ...new Map([...incoming, ...outgoing].map((link) => [link.id, link])).values(),
];

export const isLink = (id: string, namespace: string) => (link: StoredLink) =>
  link.id === id && link.namespace === namespace;

/** Whether the masters have changed since the link was made. */
export const isOutdated = ({ announced }: StoredLink, addresses: readonly string[]): boolean =>
  announced.length > 0 && !isDeepStrictEqual(announced, addresses);

/** Such as `kube-up link us --other-region us-east-1`, in backticks. */
export function linkCommand(
  words: string,
  { name, region, namespace }: { readonly name: string; readonly region?: string; readonly namespace?: string },
): string {
  // With no namespace, `unlink` means all of them.
  const implied = words === 'link' ? 'default' : undefined;
  const flags = [region && `--other-region ${region}`, namespace && namespace !== implied && `-n ${namespace}`];
  return `\`${['kube-up', words, name, ...flags].filter(Boolean).join(' ')}\``;
}

const leadsTo = ({ metadata }: Policy, { id, namespace }: StoredLink): boolean =>
  metadata.name === id && metadata.namespace === namespace;

function policyReport(policy: Policy): ClusterLink {
  const { metadata, spec } = policy;
  const status = policy.status?.observedGeneration === metadata.generation ? policy.status : undefined;
  return {
    direction: isOwnPolicy(policy) ? 'own' : 'outgoing',
    cluster: clusterNameOf(policy),
    namespace: metadata.namespace ?? '',
    otherNamespace: isOwnPolicy(policy) ? null : (spec.connectionInfo?.namespace ?? null),
    priority: spec.priority,
    weight: spec.weight,
    reachable: status?.reachable ?? null,
    message: status?.message ?? null,
    endpoints: (spec.connectionInfo?.allocationEndpoints ?? []).map(withPort).map((endpoint) => ({
      endpoint,
      reachable: status?.endpoints?.find((one) => one.endpoint === endpoint)?.reachable ?? null,
    })),
    expires: metadata.annotations?.[ANNOTATIONS.certificateExpires] ?? null,
  };
}

/** By namespace, in the order that they are tried, and then the incoming ones. */
export function linkReports(policies: readonly Policy[], { incoming }: StoredLinks = NO_LINKS): ClusterLink[] {
  const unknown = { priority: null, weight: null, reachable: null, message: null, endpoints: [], expires: null };
  return [
    ...policies
      .map(policyReport)
      .sort((a, b) => a.namespace.localeCompare(b.namespace, 'en') || Number(a.priority) - Number(b.priority)),
    ...incoming.map(
      ({ id, namespace, granted = namespace }) =>
        ({ direction: 'incoming', cluster: id, namespace: granted, otherNamespace: namespace, ...unknown }) as const,
    ),
  ];
}

/** A kubeconfig from a grant shows no `facts`. */
export function linkProblems(policies: readonly Policy[], facts: LinkFacts | undefined, now: number): Problem[] {
  const { outgoing, incoming } = facts?.links ?? NO_LINKS;
  const unfinished = outgoing.filter(
    (link) => link.announced.length === 0 || !policies.some((one) => leadsTo(one, link)),
  );
  const outdated = [...outgoing, ...incoming].filter((link) => isOutdated(link, facts?.addresses ?? []));
  return [
    ...unfinished.map((link) => ({
      code: 'link-unfinished',
      subject: link.id,
      message: `The link to ${link.id} in the namespace ${link.namespace} is only partly there.`,
      remedy: `Finish it with ${linkCommand('link', link)}, or remove it with ${linkCommand('unlink', link)}.`,
    })),
    ...linkedClusters({ outgoing: outdated, incoming: [] }).map(({ id }) => ({
      code: 'link-outdated',
      subject: id,
      message: `This cluster's masters have changed, and the linked cluster ${id} has not been told.`,
      remedy: 'Run `kube-up up`.',
    })),
    ...policies.flatMap((policy) => [...problemsOf(policy, outgoing, now)]),
  ];
}

function* problemsOf(policy: Policy, outgoing: readonly StoredLink[], now: number): Iterable<Problem> {
  const { cluster, namespace, reachable, message, expires } = policyReport(policy);
  const name = policy.metadata.labels?.[LABELS.link];
  const link = outgoing.find((one) => leadsTo(policy, one)) ?? (name ? { name, namespace } : undefined);
  if (reachable === false) {
    yield {
      code: 'link-unreachable',
      subject: cluster,
      message: `Allocations in the namespace ${namespace} pass over the cluster ${cluster}: ${message}`,
      remedy: link
        ? `If that cluster is well, mend the link with ${linkCommand('link', link)}. If it is gone, run ${linkCommand('unlink', link)}.`
        : `Check the policy ${policy.metadata.name}, its Secret, and that the other cluster lets this one's masters in.`,
    };
  }
  if (link && expires && Date.parse(expires) - now < RENEW_BEFORE_MS) {
    yield {
      code: 'link-expiring',
      subject: cluster,
      message: `The certificate of the link to ${cluster} is valid until ${expires}.`,
      remedy: `Renew it with ${linkCommand('link', link)}.`,
    };
  }
}
