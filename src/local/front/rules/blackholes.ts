import { forActions, type Rule } from '../call.js';
import type { FrontContext } from '../context.js';
import { routeTarget } from '../network.js';
import { takeFilters } from '../query.js';
import { isLive, type Records } from '../records.js';
import { described, keepDescribed, ROUTE_TABLE } from '../resource-kinds.js';
import { items, text, type Xml } from '../xml.js';

function correct(records: Records, route: Xml): void {
  const target = routeTarget(records, route);
  if (!target) {
    if (text(route, 'networkInterfaceId')) route.state = 'blackhole';
    return;
  }
  // EC2 routes to the interface, and names the instance only while there is one.
  route.networkInterfaceId = target.interfaceId;
  route.instanceId = target.state === 'terminated' ? undefined : target.id;
  route.state = isLive(target) ? 'active' : 'blackhole';
}

const ofRoutes = (field: string) => (table: Xml) => items(table, 'routeSet').map((route) => text(route, field));

const FILTERS = { 'route.state': ofRoutes('state'), 'route.instance-id': ofRoutes('instanceId') };

/** A route outlives its target, as a blackhole. */
export function blackholes({ records }: FrontContext): Rule {
  return forActions({
    async DescribeRouteTables(call, next) {
      const { rest, matches } = takeFilters(call, FILTERS);
      const reply = await next(rest);
      for (const table of described(reply, ROUTE_TABLE)) {
        for (const route of items(table, 'routeSet')) correct(records, route);
      }
      keepDescribed(reply, ROUTE_TABLE, matches);
      return reply;
    },
  });
}
