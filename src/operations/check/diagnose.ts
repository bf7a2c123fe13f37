// From what was seen to the broken links: one cause for one fault. Nothing here does I/O.
import { groupBy } from '../../base/collections.js';
import { listed } from '../../base/text.js';
import type { NetworkFault } from '../../provision/index.js';
import type { BrokenLink, CheckReport, LinkState, MinionCheck } from '../../reports/types.js';
import type { Gameless, MinionSeen, Observation, Tried } from './observation.js';
import { type PodNetwork, podNetworkOf, PROTOCOLS } from './pod-network.js';

/** Absent when AWS could not be asked. */
type Faults = readonly NetworkFault[] | undefined;

const CAUSES_SHOWN = 3;
const REPAIR = 'Run `kube-up up`, which repairs it.';
const NO_RESOLVER = ['ETIMEOUT', 'ECONNREFUSED'];

const idsOf = (minions: readonly MinionSeen[]): string[] => minions.map(({ node }) => node);

const resultsIn = (results: readonly string[]): string =>
  [...new Set(results)].map((result) => (result === 'ETIMEOUT' ? 'no answer' : result)).join(', ');

export function diagnose(seen: Observation, faults: Faults): CheckReport {
  const tried = seen.minions.filter((minion) => 'endpoint' in minion);
  const network = podNetworkOf(tried, seen.master);
  const broken = [
    ...gameBreaks(seen.minions.filter((minion) => 'failed' in minion)),
    ...addressBreaks(tried),
    ...portBreaks(tried, faults),
    ...podBreaks(network, faults),
    ...dnsBreaks(
      tried.filter((minion) => !isDnsCutOff(minion, network, seen.master)),
      seen.names,
    ),
    ...allocationBreaks(tried),
  ];
  const minions = seen.minions.map((minion) => resultOf(minion, network, seen.master));
  return { ok: broken.length === 0 && minions.some(({ outcome }) => outcome === 'passed'), minions, broken };
}

function resultOf(minion: MinionSeen, network: PodNetwork, master: string | undefined): MinionCheck {
  const { node: id } = minion;
  const none = { game: null, udp: null, tcp: null, pods: null, dns: null, allocation: null };
  if ('skipped' in minion) return { id, outcome: 'skipped', reason: minion.skipped, endpoint: null, links: none };
  if ('failed' in minion)
    return { id, outcome: 'failed', reason: null, endpoint: null, links: { ...none, game: 'broken' } };
  const { endpoint, dialled, dns, allocation } = minion;
  const state = (isOk: boolean): LinkState => (isOk ? 'ok' : 'broken');
  const links = {
    game: state(true),
    udp: state(dialled?.udp === 'ok'),
    tcp: state(dialled?.tcp === 'ok'),
    pods: network.nodes.includes(id) ? state(![network.cutOff, ...network.apart].flat().includes(id)) : null,
    dns: isDnsCutOff(minion, network, master) ? null : state(dns.cluster === 'ok' && dns.outside === 'ok'),
    allocation: state(allocation === 'ok'),
  };
  const outcome = Object.values(links).includes('broken') ? 'failed' : 'passed';
  return { id, outcome, reason: null, endpoint: `${endpoint.address}:${endpoint.port}`, links };
}

function gameBreaks(gameless: readonly Gameless[]): BrokenLink[] {
  return [...groupBy(gameless, ({ failed }) => failed).values()].map((same) => {
    const [{ node, failed, why }] = same as [Gameless];
    const nodes = idsOf(same);
    const what =
      failed === 'start'
        ? `No game starts on ${listed(nodes)}`
        : `The game on ${listed(nodes)} started, but did not report`;
    return {
      link: 'game',
      code: failed === 'start' ? 'game-not-started' : 'game-silent',
      nodes,
      message: `${what}. ${nodes.length > 1 ? `On ${node}: ` : ''}${why}`,
      remedy: `Run \`kube-up status\`, and read \`kube-up logs ${node}\`. On a very busy minion, try a longer --timeout.`,
    };
  });
}

function addressBreaks(tried: readonly Tried[]): BrokenLink[] {
  const nodes = idsOf(tried.filter(({ dialled }) => !dialled));
  if (nodes.length === 0) return [];
  const message = `Players of ${listed(nodes)} would be sent to an address that is not the machine's public one.`;
  const remedy =
    'Run `kube-up up`, which corrects a changed address. Replace a minion that has none with `kube-up replace ID`.';
  return [{ link: 'port', code: 'address-wrong', nodes, message, remedy }];
}

/** One cause for each kind of fault that AWS shows on these nodes. */
function explainedBy(
  faults: readonly NetworkFault[],
  link: BrokenLink['link'],
  failing: readonly string[],
  symptomOn: (nodes: readonly string[]) => string,
): BrokenLink[] {
  const fitting = faults.filter(({ nodes }) => nodes.some((node) => failing.includes(node)));
  return [...groupBy(fitting, ({ code }) => code)].map(([code, same]) => {
    const nodes = failing.filter((node) => same.some((fault) => fault.nodes.includes(node)));
    const causes = same.slice(0, CAUSES_SHOWN).map(({ message }) => message);
    return { link, code, nodes, message: [symptomOn(nodes), ...causes].join(' '), remedy: REPAIR };
  });
}

const without = (nodes: readonly string[], explained: readonly BrokenLink[]): string[] =>
  nodes.filter((node) => !explained.some((link) => link.nodes.includes(node)));

function portBreaks(tried: readonly Tried[], faults: Faults): BrokenLink[] {
  const dialled = tried.flatMap(({ dialled: results, ...minion }) => (results ? { ...minion, ...results } : []));
  const closed = PROTOCOLS.map((protocol) => ({
    protocol,
    failing: dialled.filter((minion) => minion[protocol] !== 'ok'),
    own: faults?.filter(({ breaks }) => breaks === protocol) ?? [],
  })).filter(({ failing }) => failing.length > 0);

  // Protocols that fail on the same minions, and for the same reason, are one fault.
  return [...groupBy(closed, ({ failing, own }) => `${idsOf(failing).join()} ${own.length}`).values()].flatMap(
    (same) => {
      const [{ failing }] = same as [(typeof same)[number]];
      const nodes = idsOf(failing);
      const over = same.map(({ protocol }) => protocol.toUpperCase()).join(' or ');
      const results = resultsIn(same.flatMap(({ protocol }) => failing.map((minion) => minion[protocol])));
      const symptom = `This machine cannot reach the game port of ${listed(nodes)} over ${over} (${results}).`;
      const explained = explainedBy(
        same.flatMap(({ own }) => own),
        'port',
        nodes,
        () => symptom,
      );
      if (explained.length > 0) return explained;
      const { cause, remedy } = portSuspects(nodes.length < dialled.length, faults !== undefined);
      return { link: 'port', code: 'port-unreachable', nodes, message: `${symptom} ${cause}`, remedy };
    },
  );
}

function portSuspects(othersAnswer: boolean, hasSurvey: boolean): { cause: string; remedy: string } {
  if (othersAnswer) {
    return {
      cause:
        'Other minions answer, so the likely cause is a firewall on the minion, its security groups or a network ACL.',
      remedy: 'Compare those with a minion that works, or replace it with `kube-up replace ID`.',
    };
  }
  if (hasSurvey) {
    return {
      cause:
        'The security group allows it, so the cause is your own firewall or VPN, a network ACL, or a firewall on the minions.',
      remedy: 'Run `kube-up check` from another network. If it fails there too, look at the network ACL of the subnet.',
    };
  }
  return {
    cause: "Either the minions' security group does not allow it, or your own firewall or VPN blocks it.",
    remedy: 'Run `kube-up check` with AWS credentials, which tells the two apart, or from another network.',
  };
}

function podBreaks({ nodes: all, cutOff, apart, failures }: PodNetwork, faults: Faults): BrokenLink[] {
  const over = PROTOCOLS.filter((protocol) => failures.some((failure) => failure[protocol] !== 'ok'))
    .map((protocol) => protocol.toUpperCase())
    .join(' or ');
  const symptomOn = (nodes: readonly string[]): string =>
    `Pods on ${listed(nodes)} cannot reach pods on other nodes over ${over}.`;
  const explained = explainedBy(faults?.filter(({ breaks }) => breaks === 'pods') ?? [], 'pods', cutOff, symptomOn);
  // Where no pair of nodes works, a sound node looks as cut off as the one that AWS blames.
  const rest = explained.length > 0 && cutOff.length === all.length ? [] : without(cutOff, explained);
  const [cause, remedy] = faults
    ? [
        'AWS has the routes and the rules, so the likely cause is a firewall on a node, or a network ACL.',
        'Look at the network ACL of the subnet, or replace the node with `kube-up replace ID`.',
      ]
    : [
        'The likely cause is a missing route, a source/dest check that is on, or a missing rule in a security group.',
        'With AWS credentials, `kube-up check` says which, and `kube-up up` repairs it.',
      ];
  const unexplained = (nodes: readonly string[], symptom: string): BrokenLink[] =>
    nodes.length > 0 ? [{ link: 'pods', code: 'pods-unreachable', nodes, message: `${symptom} ${cause}`, remedy }] : [];
  const pairs = listed(apart.map((pair) => pair.join(' to ')));
  return [
    ...explained,
    ...unexplained(rest, symptomOn(rest)),
    ...unexplained(
      [...new Set(apart.flat())],
      `Pod traffic fails over ${over} from ${pairs}, though those nodes reach others.`,
    ),
  ];
}

/** A pod may ask another node's resolver, and in an older cluster asks the master's. So its silence proves nothing. */
const isDnsCutOff = ({ node, dns }: Tried, { cutOff }: PodNetwork, master: string | undefined): boolean =>
  cutOff.some((one) => one === node || one === master) &&
  Object.values(dns).includes('ETIMEOUT') &&
  Object.values(dns).every((result) => result === 'ok' || result === 'ETIMEOUT');

function dnsBreaks(tried: readonly Tried[], names: Observation['names']): BrokenLink[] {
  const kindOf = ({ dns }: Tried): keyof typeof causes | undefined => {
    if (dns.cluster !== 'ok') return NO_RESOLVER.includes(dns.cluster) ? 'silent' : 'cluster';
    return dns.outside === 'ok' ? undefined : 'outside';
  };
  const corefile = 'the Corefile, in the ConfigMap coredns of kube-system';
  const causes = {
    silent: {
      code: 'dns-unreachable',
      what: 'reach no DNS resolver',
      remedy: `Run \`kube-up up\`, which puts back missing resolvers. If that does not help, read the logs of the pods kube-up-dns and kube-proxy in kube-system, and look at ${corefile}.`,
    },
    cluster: {
      code: 'dns-cluster-failing',
      what: `reach a DNS resolver, but it cannot resolve ${names.cluster}`,
      remedy: `Look at the kubernetes plugin in ${corefile}, and read the logs of the pods kube-up-dns there.`,
    },
    outside: {
      code: 'dns-outside-failing',
      what: `resolve the cluster's names, but not the outside name ${names.outside}`,
      remedy: `Look at the forward plugin in ${corefile}, and at the VPC's DNS resolution, DHCP options and DNS firewall.`,
    },
  };
  return [...groupBy(tried, kindOf)].flatMap(([kind, same]) => {
    if (!kind) return [];
    const { code, what, remedy } = causes[kind];
    const results = resultsIn(same.map(({ dns }) => (kind === 'outside' ? dns.outside : dns.cluster)));
    const nodes = idsOf(same);
    return { link: 'dns', code, nodes, message: `Games on ${listed(nodes)} ${what} (${results}).`, remedy };
  });
}

function allocationBreaks(tried: readonly Tried[]): BrokenLink[] {
  const failing = tried.filter(({ allocation }) => allocation !== 'ok');
  const [first] = failing;
  if (!first) return [];
  const nodes = idsOf(failing);
  const message = `No match can start on ${listed(nodes)}. ${nodes.length > 1 ? `On ${first.node}: ` : ''}${first.allocation}`;
  const remedy = 'Run `kube-up status`, and read `kube-up logs controller`.';
  return [{ link: 'allocation', code: 'allocation-failed', nodes, message, remedy }];
}
