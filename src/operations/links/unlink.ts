import { KubeUpError, messageOf } from '../../base/errors.js';
import { reported } from '../../base/progress.js';
import { revokeCertificate } from '../../install/allocator-clients.js';
import { Consent } from '../../provision/index.js';
import type { UnlinkRequest } from '../../provision/requests.js';
import { linkCommand, type LinkedCluster, type StoredLinks } from '../../reports/links.js';
import type { Place, UnlinkReport } from '../../reports/types.js';
import { isOwnPolicy } from '../../resources/index.js';
import type { OperationContext } from '../context.js';
import { type End, idOf, linkedCluster, openOwnEnd } from './ends.js';
import { isExpected, retarget, withRemedy } from './failures.js';
import type { LinkContext } from './link.js';
import { clientNameOf, readPolicies, removePolicy, trustedNamespaces } from './objects.js';
import { checkOther, knownCluster, openOtherEnd, type OtherRequest } from './other.js';
import { checkTerms } from './plan.js';

type Side = keyof StoredLinks;

/** One cluster's links of one direction with another. */
interface Pair {
  readonly side: Side;
  readonly other: LinkedCluster;
  readonly namespaces: readonly string[];
}

const OR_FORCE = 'To remove as much of the link as can be reached, add --force.';

const opposite = (side: Side): Side => (side === 'outgoing' ? 'incoming' : 'outgoing');
export const unlinkWords = (side: Side): string => (side === 'incoming' ? 'unlink --incoming' : 'unlink');

export const recordedNamespaces = (links: StoredLinks, side: Side, id: string): string[] =>
  links[side].filter((link) => link.id === id).map(({ namespace }) => namespace);

/** A restore can bring back what no record lists. */
const heldNamespaces = (end: End, side: Side, otherId: string): Promise<string[]> =>
  end.use(async (api) => {
    if (side === 'incoming') return trustedNamespaces(api, otherId);
    const policies = await readPolicies(api, { fieldSelector: `metadata.name=${otherId}` });
    return policies.filter((policy) => !isOwnPolicy(policy)).map(({ metadata }) => metadata.namespace ?? '');
  });

/** In Kubernetes: the policies that lead to the other cluster, or the certificates with which it calls. */
const clear = (end: End, side: Side, otherId: string, namespaces: readonly string[]): Promise<void> =>
  end.use(async (api) => {
    for (const namespace of namespaces) {
      if (side === 'outgoing') await removePolicy(api, otherId, namespace);
      else await revokeCertificate(api, clientNameOf(otherId, namespace));
    }
  });

/** In AWS: the record's entries, and the rules that only they asked for. */
const forget = (end: End, side: Side, otherId: string, namespaces: readonly string[]): Promise<void> =>
  end.change((links) => ({
    ...links,
    [side]: links[side].filter(({ id, namespace }) => id !== otherId || !namespaces.includes(namespace)),
  }));

/** Removes all that it can of the other cluster's half. Resolves to what is left, in sentences. */
export async function clearOtherHalf(
  { signal }: LinkContext,
  own: Place,
  { side, other, namespaces }: Pair,
  opening: Promise<End>,
): Promise<string[]> {
  const theirs = opposite(side);
  const finish = namespaces
    .map((namespace) => retarget(linkCommand(unlinkWords(theirs), { ...own, namespace }), other, own))
    .join(' and ');
  const left =
    (what: string) =>
    (error: unknown): string[] => {
      if (signal?.aborted) throw error;
      return [`The cluster ${other.id} may still have ${what}. To finish, run ${finish}. ${messageOf(error)}`];
    };
  const [inKubernetes, inAws] =
    theirs === 'incoming'
      ? ["this cluster's certificate", "its allocator's port open to this cluster's addresses"]
      : ['a policy that leads to this cluster', 'a record of the link'];
  const clearIn = async (end: End): Promise<string[]> => {
    const remains = await clear(end, theirs, idOf(own), namespaces).then((): string[] => [], left(inKubernetes));
    // A sender's record stays for as long as its policy, so that its `unlink` finds this cluster.
    if (theirs === 'outgoing' && remains.length > 0) return remains;
    return forget(end, theirs, idOf(own), namespaces).then(() => remains, left(inAws));
  };
  return opening.then((end) => (end.exists ? clearIn(end) : []), left(theirs === 'incoming' ? inAws : inKubernetes));
}

export async function unlink(context: OperationContext, request: UnlinkRequest & OtherRequest): Promise<UnlinkReport> {
  checkOther(request);
  checkTerms({ namespace: request.namespace });
  const own = await openOwnEnd(context);
  const known = knownCluster(own, request);
  const opening = openOtherEnd(context, own.place, known, request);
  const other = await opening.then(
    (end) => linkedCluster(end, own),
    (error: unknown) => {
      if (!known || !isExpected(error, context.signal)) throw error;
      if (!request.force) throw withRemedy(error, OR_FORCE);
      return known;
    },
  );
  return unlinkEnds(context, own, other, opening, request);
}

/** The sender's policy goes first, so that no request meets a closed port. Our record goes last, for a repeat to find. */
export async function unlinkEnds(
  context: LinkContext,
  own: End,
  other: LinkedCluster,
  opening: Promise<End>,
  { namespace, incoming, force, dryRun = false }: Omit<UnlinkRequest, 'other'>,
): Promise<UnlinkReport> {
  const { progress, signal } = context;
  const side = incoming ? 'incoming' : 'outgoing';
  const end = await opening.catch(() => undefined);
  const unlessForced = (error: unknown): KubeUpError => {
    if (!isExpected(error, signal)) throw error;
    if (!force) throw withRemedy(error, OR_FORCE);
    return error;
  };
  const held = await heldNamespaces(own, side, other.id).catch(unlessForced);
  const all = [
    ...recordedNamespaces(own.links, side, other.id),
    ...(end ? recordedNamespaces(end.links, opposite(side), own.id) : []),
    ...(held instanceof Error ? [] : held),
  ];
  const namespaces = [...new Set(all)].filter((one) => one === (namespace ?? one));
  const what = (one: string): string => `Link ${incoming ? 'from' : 'to'} ${other.id} in the namespace ${one}`;
  const plan = { changes: namespaces.map((one) => ({ action: 'delete', what: what(one) }) as const), usdPerHour: 0 };
  const report = { ...own.place, found: namespaces.length > 0, plan, dryRun, left: [] };
  if (!report.found && recordedNamespaces(own.links, opposite(side), other.id).length > 0) {
    const text = `A link goes the other way. To remove that, run ${linkCommand(unlinkWords(opposite(side)), { name: other.name, region: other.region, namespace })}.`;
    progress({ kind: 'notice', text });
  }
  if (!report.found || dryRun) return report;
  if (end?.exists && !force) await heldNamespaces(end, opposite(side), own.id).catch(unlessForced);
  await new Consent(own.place, context.confirm).require(plan);

  const clearOwn = async (): Promise<string[]> => {
    const failure = held instanceof Error ? held : await clear(own, side, other.id, namespaces).catch(unlessForced);
    const kept = incoming ? 'certificate' : 'policy';
    return failure
      ? [`This cluster may still have the link's ${kept}. Run the same command later. ${failure.message}`]
      : [];
  };
  return reported(progress, `Remove the link ${incoming ? 'from' : 'to'} ${other.name}`, async () => {
    const first = incoming ? [] : await clearOwn();
    const left = await clearOtherHalf(context, own.place, { side, other, namespaces }, opening);
    if (left.length > 0 && !force) {
      throw new KubeUpError(left.join('\n'), { remedy: `Or run the same command again. ${OR_FORCE}` });
    }
    const last = incoming ? await clearOwn() : [];
    // As in the other cluster, a sender's record stays for as long as its policy.
    if (first.length === 0) await forget(own, side, other.id, namespaces);
    return { ...report, left: [...first, ...left, ...last] };
  });
}
