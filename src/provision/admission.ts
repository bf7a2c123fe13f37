// Waits for minions to be able to take games, and deals with those that never do.
import { consoleOutput, deleteRoute, getInstances, isAlive, type RouteTable } from '../aws/index.js';
import { SECOND } from '../base/clock.js';
import { DeadlineError, KubeUpError } from '../base/errors.js';
import type { KubeClient } from '../kube/index.js';
import { bootFailureIn, consoleTail } from './boot/console-log.js';
import { deleteNode, hasAgent, joinNodes, type Straggler } from './cluster/joining.js';
import type { WiredMachine } from './cluster/node-setup.js';
import type { Context } from './graph/step.js';
import { BOOT_MS, onCluster, patienceWith, RETURN_MS, waitingOf } from './patience.js';
import { CasualtyError, terminate } from './removal.js';
import { shortagesOf } from './sizes.js';

// Between two turns we ask EC2 whether those that are late have died or given up.
const TURN_MS = 10 * SECOND;
const CONSOLES_PER_TURN = 3;

interface Site {
  readonly api: KubeClient;
  readonly routeTable: RouteTable;
}

export async function admitMinions(context: Context, site: Site, machines: readonly WiredMachine[]): Promise<void> {
  const { clock } = context;
  const start = clock.now();
  // A new agent needs its image, however old its machine is.
  const deadlines = new Map(
    machines.map(({ id }) => [id, start + (context.needsDeploy ? BOOT_MS : patienceWith(context, id))]),
  );
  const bystanders = context.waitsForAll ? new Set() : bystandersOf(context);
  let awaited = machines.filter(({ id }) => !bystanders.has(id));
  let lastAnswer = start;
  for (let turn = 0; awaited.length > 0; turn++) {
    const late = await joinNodes(site.api, awaited, { ...waitingOf(context, TURN_MS), needsAgent: true }).catch(
      (error: unknown) => {
        if (error instanceof DeadlineError && clock.now() - lastAnswer < RETURN_MS) return undefined;
        throw error;
      },
    );
    if (!late) continue;
    lastAnswer = clock.now();
    const verdicts = await judge(context, late, { turn, isOverdue: (id) => clock.now() >= (deadlines.get(id) ?? 0) });
    await dismiss(context, site, awaited, verdicts);
    const stillLate = new Set(late.map(({ id }) => id).filter((id) => !verdicts.has(id)));
    awaited = awaited.filter(({ id }) => stillLate.has(id));
  }
}

/** Those that were admitted before, and that this command neither starts nor takes back. */
function bystandersOf(context: Context): Set<string> {
  const takenBack = shortagesOf(context, context.settings).flatMap(({ takeBack }) => takeBack);
  const admitted = context.inventory.instances.filter((instance) => {
    const node = context.cluster?.nodes.get(instance.id);
    const isInPlace = node && (hasAgent(node) || node.spec?.unschedulable);
    return isInPlace && instance.state === 'running' && !takenBack.includes(instance);
  });
  return new Set(admitted.map(({ id }) => id));
}

/** Why each is given up on. Only one that is dead or has no Node can be a casualty: any other may hold matches. */
async function judge(
  { aws }: Context,
  late: readonly Straggler[],
  { turn, isOverdue }: { turn: number; isOverdue: (id: string) => boolean },
): Promise<Map<string, KubeUpError>> {
  const verdicts = new Map<string, KubeUpError>();
  const ids = late.map(({ id }) => id);
  for (const { id, stateReason } of (await getInstances(aws, ids)).filter((one) => !isAlive(one))) {
    verdicts.set(id, new CasualtyError(`${id} ended before it was Ready: ${stateReason}.`));
  }
  const outside = late.filter(({ joined }) => !joined).map(({ id }) => id);
  const first = (turn * CONSOLES_PER_TURN) % outside.length;
  const inTurn = [...outside, ...outside].slice(first, first + CONSOLES_PER_TURN);
  for (const { id, joined, state } of late) {
    if (verdicts.has(id) || !(isOverdue(id) || inTurn.includes(id))) continue;
    const log = await consoleOutput(aws, id);
    const output = consoleTail(log);
    const failure = joined ? undefined : bootFailureIn(log);
    if (failure !== undefined) verdicts.set(id, new CasualtyError(`The boot of ${id} failed: ${failure}`, { output }));
    else if (!isOverdue(id)) continue;
    else if (!joined) verdicts.set(id, new CasualtyError(`${id} did not join in time.`, { output }));
    else {
      const remedy = `To be rid of it, run \`kube-up shrink --node ${id}\`.`;
      verdicts.set(id, new KubeUpError(`${id} joined, but ${state}.`, { output, remedy }));
    }
  }
  return verdicts;
}

async function dismiss(
  context: Context,
  { api, routeTable }: Site,
  machines: readonly WiredMachine[],
  verdicts: ReadonlyMap<string, KubeUpError>,
): Promise<void> {
  context.setbacks.push(...verdicts.values());
  const casualties = machines.filter(({ id }) => verdicts.get(id) instanceof CasualtyError);
  await terminate(
    context.aws,
    casualties.map(({ id }) => id),
  );
  for (const { id, podCidr } of casualties) {
    await deleteRoute(context.aws, routeTable.id, podCidr);
    await onCluster(context, `the Node ${id} to go`, () => deleteNode(api, id));
  }
}
