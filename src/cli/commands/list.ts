import { UsageError } from '../../base/errors.js';
import { ANY_NAMESPACE, type Command, EXIT } from '../command.js';
import type { Results } from '../results.js';
import type { Session } from '../session.js';
import { fleetTable, serverTable } from '../views/games.js';
import { table } from '../views/table.js';

const LISTS = { clusters: listClusters, fleets: listFleets, servers: listServers };

export const list: Command<'list'> = {
  name: 'list',
  operands: '[what] [fleet]',
  summary: "list the region's clusters, or this cluster's fleets or servers",
  flags: { namespace: ANY_NAMESPACE },
  async run(session, [what = 'clusters', fleet]) {
    const meant = /^(gs|gameservers?)$/.test(what) ? 'servers' : what;
    const [name, print] = Object.entries(LISTS).find(([known]) => meant && known.startsWith(meant)) ?? [];
    if (!print)
      throw new UsageError(`Cannot list ${JSON.stringify(what)}.`, { remedy: 'List clusters, fleets or servers.' });
    if (fleet !== undefined && name !== 'servers') throw new UsageError('Only servers are listed by fleet.');
    await print(session, fleet);
    return EXIT.done;
  },
};

const orNone = (lines: string[], what: string): string[] => (lines.length > 0 ? lines : [`There are no ${what}.`]);

async function listClusters(session: Session<Results['list']>): Promise<void> {
  const library = await import('../../library/index.js');
  const clusters = await library.listClusters(session);
  const lines = table(session.paint, clusters, {
    CLUSTER: ({ name }) => name,
    REGION: ({ region }) => region,
    MASTER: ({ master }) => master,
    MINIONS: ({ minions }) => minions,
  });
  session.print({ clusters }, () =>
    orNone(lines, `clusters ${session.settings.local ? 'on this machine' : 'in this region'}`),
  );
}

async function listFleets(session: Session<Results['list']>): Promise<void> {
  const library = await import('../../library/index.js');
  const scope = { namespace: session.flags.text('namespace'), signal: session.signal };
  const fleets = await library.withCluster(session, ({ client }) => library.listFleets(client, scope));
  session.print({ fleets }, () => orNone(fleetTable(session.paint, fleets), 'fleets'));
}

async function listServers(session: Session<Results['list']>, fleet?: string): Promise<void> {
  const library = await import('../../library/index.js');
  const scope = { namespace: session.flags.text('namespace'), signal: session.signal };
  const servers = await library.withCluster(session, ({ client }) => library.listServers(client, fleet, scope));
  session.print({ servers }, () => orNone(serverTable(session.paint, servers), 'game servers'));
}
