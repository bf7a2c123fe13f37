// There is no overlay: the VPC carries pod addresses to the node that owns them.
import * as cloud from '../../aws/index.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import type { ClusterSettings } from '../../config/index.js';
import { type Context, type Facts, step } from '../graph/step.js';
import { deadRoutes, faultOfRoute, podRangeOf } from '../pod-routes.js';
import { terminate } from '../removal.js';
import { isMaster, isMinion } from '../tags.js';
import { routeTable } from './network.js';
import { type Arrivals, forEach, running } from './running.js';

const runningNodes = ({ inventory }: Facts): cloud.Instance[] =>
  inventory.instances.filter((one) => one.state === 'running' && (isMaster(one) || isMinion(one)));

const byDestination = (table?: cloud.RouteTable): Map<string | undefined, cloud.Route> =>
  new Map(table?.routes.map((route) => [route.destination, route]));

const sourceDestChecks = step({
  title: 'Source/dest check off',
  needs: { running },
  review: (facts) =>
    runningNodes(facts)
      .filter(({ checksSourceDest }) => checksSourceDest)
      .map(({ id }) => ({
        code: 'source-dest-check',
        subject: id,
        message: `${id} has its source/dest check on, which drops its pods' packets.`,
        change: { action: 'change', what: `Turn off the source/dest check of ${id}` },
      })),
  run: ({ aws }, { running }) =>
    forEach(running, async (instance) => {
      if (instance.checksSourceDest) await cloud.turnOffSourceDestCheck(aws, instance.id);
      return instance;
    }),
  parts: (arrivals) => arrivals,
});

const deadRoutesGone = step({
  title: 'Dead routes removed',
  needs: { routeTable },
  review: ({ inventory, settings }) =>
    deadRoutes(inventory.routeTables[0]?.routes ?? [], inventory.instances, settings).map((destination) => ({
      code: 'route-dead',
      subject: destination,
      message: `The route for ${destination} leads to an instance that is gone.`,
      change: { action: 'delete', what: `Dead route ${destination}` },
    })),
  async run({ aws, inventory, settings }, { routeTable: table }): Promise<cloud.RouteTable> {
    const dead: (string | undefined)[] = await removeDeadRoutes(aws, table, inventory.instances, settings);
    return { ...table, routes: table.routes.filter(({ destination }) => !dead.includes(destination)) };
  },
});

export async function removeDeadRoutes(
  aws: cloud.Aws,
  table: cloud.RouteTable,
  instances: readonly cloud.Instance[],
  settings: ClusterSettings,
): Promise<string[]> {
  const dead = deadRoutes(table.routes, instances, settings);
  await Promise.all(dead.map((destination) => cloud.deleteRoute(aws, table.id, destination)));
  return dead;
}

/** A node takes games only once we have set it up, which comes after its route. */
function mayHoldGames({ boots, cluster, inventory, store }: Facts, { id }: cloud.Instance): boolean {
  if (cluster) return cluster.nodes.get(id)?.spec?.providerID !== undefined;
  return boots && store.cluster?.deployedBy !== undefined && inventory.instances.some((known) => known.id === id);
}

/** A new minion that can have no route would only cost money. */
async function giveUp(context: Context, instance: cloud.Instance, cause: unknown): Promise<undefined> {
  const isOverQuota = cause instanceof cloud.AwsError && cause.code === 'RouteLimitExceeded';
  if (!isOverQuota || isMaster(instance) || mayHoldGames(context, instance)) throw cause;
  await terminate(context.aws, [instance.id]);
  const message = `${instance.id} could get no route, and was terminated. ${messageOf(cause)}`;
  context.setbacks.push(new KubeUpError(message, { cause, remedy: cause.remedy }));
  return undefined;
}

export const routes = step({
  title: 'A route per node',
  needs: { instances: sourceDestChecks, table: deadRoutesGone },
  *review(facts) {
    const present = byDestination(facts.inventory.routeTables[0]);
    for (const instance of runningNodes(facts)) {
      const range = podRangeOf(instance, facts.settings);
      const route = present.get(range);
      const fault = faultOfRoute(route, instance);
      if (!fault) continue;
      yield {
        code: route ? 'route-wrong' : 'route-missing',
        subject: instance.id,
        message: `The route for the pods of ${instance.id} (${range}) ${fault}.`,
        change: { action: route ? 'change' : 'create', what: `Route ${range} to ${instance.id}` },
      };
    }
  },
  run(context, { instances, table }): Arrivals<cloud.Instance & { readonly podCidr: string }> {
    const present = byDestination(table);
    return forEach(instances, async (instance) => {
      const podCidr = cloud.required(
        podRangeOf(instance, context.settings),
        `address for ${instance.id} in the subnet`,
      );
      try {
        if (faultOfRoute(present.get(podCidr), instance)) {
          await cloud.setRoute(context.aws, table, podCidr, { instanceId: instance.id });
        }
        return { ...instance, podCidr };
      } catch (error) {
        return giveUp(context, instance, error);
      }
    });
  },
  parts: (arrivals) => arrivals,
});
