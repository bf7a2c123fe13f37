// What a link is asked to be, and how that differs from what there is. Nothing here does I/O.
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { badInput, UsageError } from '../../base/errors.js';
import { flagOf } from '../../config/catalog.js';
import { dnsLabel, wholeNumber } from '../../config/values.js';
import { describePlace } from '../../provision/index.js';
import { isLink } from '../../reports/links.js';
import type { Change } from '../../reports/types.js';
import { type GameServerAllocationPolicy as Policy, isOwnPolicy } from '../../resources/index.js';
import type { End } from './ends.js';

const MOST = 1_000_000;

const terms = z.object({
  namespace: dnsLabel.optional(),
  otherNamespace: dnsLabel.optional(),
  priority: wholeNumber(0, MOST).optional(),
  weight: wholeNumber(0, MOST).optional(),
  ownPriority: wholeNumber(0, MOST).optional(),
  // With 0, the removal of the last link would leave no cluster to try.
  ownWeight: wholeNumber(1, MOST).optional(),
});

export type Terms = z.output<typeof terms> & { readonly dryRun?: boolean };

/** The numbers may be given as text. */
export function checkTerms(given: object): Terms {
  const { data, error } = terms.safeParse(given, { reportInput: true });
  if (data) return data;
  throw badInput(
    error.issues.map(
      ({ path, message, input }) => `${flagOf(String(path[0]))}: ${message}; got ${JSON.stringify(input)}.`,
    ),
  );
}

type Spec = Policy['spec'];
type Specs = { readonly remote: Spec & { connectionInfo: { namespace: string } }; readonly own?: Spec };

/** What is not given stays as it is. A policy of the user's own for this cluster takes the place of ours. */
export function specsFor(
  sender: Pick<End, 'id'>,
  receiver: Pick<End, 'id' | 'endpoints' | 'links'>,
  { namespace = 'default', otherNamespace, priority, weight, ownPriority, ownWeight }: Terms,
  policies: readonly Policy[],
): Specs {
  const [own, remote] = [sender, receiver].map(({ id }) => policies.find(({ metadata }) => metadata.name === id)?.spec);
  const users = own ? undefined : policies.find(isOwnPolicy);
  if (users && (ownPriority ?? ownWeight) !== undefined) {
    throw new UsageError(`Your own policy ${users.metadata.name} sets this cluster's priority and weight.`, {
      remedy: 'Change that policy, and leave out --own-priority and --own-weight.',
    });
  }
  const connectionInfo = {
    clusterName: receiver.id,
    // Not the policy's, with which the sender could choose what the receiver grants it.
    namespace: otherNamespace ?? receiver.links.incoming.find(isLink(sender.id, namespace))?.granted ?? namespace,
    allocationEndpoints: [...receiver.endpoints],
    secretName: receiver.id,
  };
  const ownSpec = {
    priority: ownPriority ?? own?.priority ?? 0,
    weight: ownWeight ?? own?.weight ?? 100,
    connectionInfo: { clusterName: sender.id, namespace },
  };
  return {
    remote: { priority: priority ?? remote?.priority ?? 1, weight: weight ?? remote?.weight ?? 100, connectionInfo },
    own: users ? undefined : ownSpec,
  };
}

/** Leaves out a rule that is only put back. */
export function changesOf(
  sender: End,
  receiver: End,
  namespace: string,
  { specs, policies, issues }: { specs: Specs; policies: readonly Policy[]; issues: boolean },
): Change[] {
  const ofPolicy = ({ id }: End, title: string, spec: Spec | undefined): Change[] => {
    const stored = policies.find(({ metadata }) => metadata.name === id)?.spec;
    if (!spec || isDeepStrictEqual(stored, spec)) return [];
    const what = `Policy in ${namespace} for ${title}: priority ${spec.priority}, weight ${spec.weight}`;
    return [{ action: stored ? 'change' : 'create', what }];
  };
  const there = describePlace(receiver.place);
  const admitted = receiver.links.incoming.find(isLink(sender.id, namespace))?.admitted;
  const granted = specs.remote.connectionInfo.namespace;
  const certificate = `In ${there}: a certificate that allocates in the namespace ${granted}`;
  const rules = `In ${there}: the allocator's port open to ${sender.addresses.join(', ')}`;
  return [
    ...ofPolicy(sender, 'this cluster', specs.own),
    ...ofPolicy(receiver, there, specs.remote),
    ...(issues ? [{ action: 'create', what: certificate } as const] : []),
    ...(isDeepStrictEqual(admitted, sender.addresses)
      ? []
      : [{ action: admitted ? 'change' : 'create', what: rules } as const]),
  ];
}
