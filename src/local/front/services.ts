import pLimit from 'p-limit';
import { chain, type Ec2, isChanging, type Rule, type Ssm } from './call.js';
import type { FrontContext } from './context.js';
import type { Directory } from './iam/directory.js';
import type { RoleSessions } from './iam/sessions.js';
import type { Lifecycle } from './lifecycle.js';
import { attributes } from './rules/attributes.js';
import { blackholes } from './rules/blackholes.js';
import { clientTokens } from './rules/client-tokens.js';
import { consoleOutput } from './rules/console-output.js';
import { dependencies } from './rules/dependencies.js';
import { dryRuns } from './rules/dry-runs.js';
import { elasticIps } from './rules/elastic-ips.js';
import { emptyFirstPage, emptyFirstSsmPage } from './rules/empty-pages.js';
import { freePlan } from './rules/free-plan.js';
import { debianImages } from './rules/images.js';
import { instanceProfiles } from './rules/instance-profiles.js';
import { instanceView } from './rules/instance-view.js';
import { interfaces } from './rules/interfaces.js';
import { lateVisibility } from './rules/late-visibility.js';
import { launch } from './rules/launch.js';
import { metadataTags } from './rules/metadata-tags.js';
import { networkAcls } from './rules/network-acls.js';
import { parameterStore } from './rules/parameter-store.js';
import { power } from './rules/power.js';
import { quotas } from './rules/quotas.js';
import { requestLimits } from './rules/request-limits.js';
import { routeTargets } from './rules/route-targets.js';
import { volumes } from './rules/volumes.js';
import { buckets, ownersAndRegions } from './s3/buckets.js';
import { objects } from './s3/objects.js';
import { payloads } from './s3/payloads.js';
import type { S3 } from './s3/request.js';
import { settling } from './s3/settling.js';
import { Store } from './s3/store.js';
import type { Upstream } from './upstream.js';

const CHANGES_NETWORK = /Route|CidrBlock|Address|SecurityGroupIngress|SecurityGroupRules|Instances$|Attribute$/;

interface Parts {
  readonly context: FrontContext;
  readonly lifecycle: Lifecycle;
  readonly syncNetwork: () => Promise<void>;
  readonly emptyPages: boolean;
}

/** EC2, as rules before the emulator. A rule that looks something up sees it through the rules after its own. */
export function ec2Service({ context, lifecycle, syncNetwork, emptyPages }: Parts, directory: Directory): Ec2 {
  const keepNetwork: Rule = async (call, next) => {
    const reply = await next(call);
    if (isChanging(call) && CHANGES_NETWORK.test(call.action)) await syncNetwork();
    return reply;
  };
  const oneAtATime: Rule = (call, next) => context.alone(() => next(call));
  return chain(
    [
      requestLimits,
      freePlan(context),
      instanceProfiles(context, directory),
      dryRuns,
      metadataTags(),
      ...(emptyPages ? [emptyFirstPage] : []),
      consoleOutput(context),
      keepNetwork,
      oneAtATime,
      lateVisibility(context),
      clientTokens(context),
      quotas(context),
      dependencies,
      routeTargets(context),
      networkAcls,
      launch(context, lifecycle),
      power(context, lifecycle),
      volumes(context, lifecycle),
      attributes(context),
      elasticIps(context),
      blackholes(context),
      interfaces(context),
      instanceView(context),
      debianImages(context),
    ],
    context.emulator,
  );
}

export function ssmService({ context, emptyPages }: Parts, emulator: Ssm): Ssm {
  // A lock rests on "create only if absent", which the emulator's threads do not make atomic.
  const inTurn = pLimit(1);
  const rules = [...(emptyPages ? [emptyFirstSsmPage] : []), parameterStore(context)];
  const store = chain(rules, emulator);
  return (call) => inTurn(store, call);
}

export function s3Service({ context }: Parts, send: Upstream['send'], roles: RoleSessions): S3 {
  const store = new Store(send);
  // As with SSM, a conditional write must be atomic.
  const inTurn = pLimit(1);
  const delays = context.delays.visibleAfterMs > 0 ? [settling(context)] : [];
  const rules = [payloads, ownersAndRegions(store), ...delays, buckets(store), objects(store, roles)];
  const s3 = chain(rules, ({ request }) => store.forward(request));
  return (call) => inTurn(s3, call);
}
