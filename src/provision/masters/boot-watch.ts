// Waits for one master's API server, and gives it the keys if it asks for them.
import { consoleOutput, getInstances, isAlive } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { DeadlineError, KubeUpError, messageOf } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { isForbidden, isTransient, isUnreachable, type KubeClient } from '../../kube/index.js';
import { BOOT_MS, bootFailureIn, consoleTail, joinTokenFor, patienceWith } from '../../machines/index.js';
import type { StepContext } from '../graph/step.js';
import { launchSiteOf } from '../records.js';
import { UNREACHABLE_REMEDY } from '../survey/cluster-view.js';
import { API_PORT } from './access.js';
import { askIfReady } from './connection.js';
import { type Contents, handOver } from './hand-over.js';
import { type Master, masterEnded } from './instance.js';

export const CONSOLE_EVERY_MS = 10 * SECOND;

/** A new master has not come to serve. */
export class MasterBootError extends KubeUpError {
  constructor(
    readonly masterId: string,
    ...rest: ConstructorParameters<typeof KubeUpError>
  ) {
    super(...rest);
  }
}

export const replaceRemedy = (id: string): string =>
  `To give its disk and addresses to a new machine, run \`kube-up replace ${id}\`.`;

const RESTORE_AGAIN = 'Another `kube-up restore` starts with a new master.';

/** Then no other command would be let in. */
const isRestoring = ({ store }: StepContext): boolean => store.cluster?.restore?.phase === 'fenced';

export async function consoleOfLiving({ aws }: StepContext, id: string): Promise<string> {
  const [log, [instance]] = await Promise.all([consoleOutput(aws, id), getInstances(aws, [id])]);
  if (instance && !isAlive(instance)) throw masterEnded(instance, true);
  return log;
}

async function refuseFailedBoot(context: StepContext, id: string): Promise<void> {
  const log = await consoleOfLiving(context, id);
  const failure = bootFailureIn(log);
  if (failure === undefined) return;
  throw new MasterBootError(id, `The boot of the master ${id} failed: ${failure}`, {
    output: consoleTail(log),
    remedy: isRestoring(context)
      ? RESTORE_AGAIN
      : `${replaceRemedy(id)} If the data is lost, \`kube-up restore\` goes back to a backup.`,
  });
}

/** A deadline that passes is shown with the end of the master's console. */
export async function withConsole<T>(context: StepContext, id: string, wait: Promise<T>): Promise<T> {
  try {
    return await wait;
  } catch (cause) {
    if (!(cause instanceof DeadlineError)) throw cause;
    const output = consoleTail(await consoleOutput(context.aws, id).catch(() => ''));
    const remedy = isRestoring(context)
      ? `${RESTORE_AGAIN} If your address has changed, add --admin-cidr ADDRESS/32.`
      : `${UNREACHABLE_REMEDY} ${replaceRemedy(id)}`;
    throw new MasterBootError(id, cause.message, { cause, output, remedy });
  }
}

/** `contents` is called only once the master is seen to wait for them. */
export function untilServing(
  context: StepContext,
  master: Master,
  client: KubeClient,
  contents?: () => Promise<Contents>,
): Promise<KubeClient> {
  const { store, settings, clock, signal } = context;
  const { id, publicIp: host, clientToken = '' } = master;
  const receiver = {
    host,
    port: API_PORT,
    joinToken: joinTokenFor(clientToken, launchSiteOf(store, settings).joinKey),
  };
  const sender = { operator: client.connection, clock, signal };
  let consoleDue = clock.now() + CONSOLE_EVERY_MS;
  // However long it has waited for its keys or its disk, its boot goes on only now.
  const hasJoined = context.cluster ? context.cluster.nodes.has(id) : !contents && !master.awaitedDisk;
  const waiting = {
    ...context,
    everyMs: SECOND / 2,
    withinMs: hasJoined ? patienceWith(master, clock.now()) : BOOT_MS,
  };
  const serving = waitFor(`the Kubernetes API on ${id} to be ready`, waiting, async () => {
    try {
      return done(await askIfReady(client, signal));
    } catch (error) {
      // An API server that has just started refuses everyone, until it has read the roles.
      if (!isTransient(error) && !isForbidden(error)) throw error;
      if (contents && (await handOver(receiver, sender))) {
        await handOver(receiver, sender, await contents());
        return notYet(`${id} is getting the keys`);
      }
      if (clock.now() >= consoleDue) {
        consoleDue = clock.now() + CONSOLE_EVERY_MS;
        await refuseFailedBoot(context, id);
      }
      return notYet(isUnreachable(error) || isForbidden(error) ? messageOf(error) : 'the control plane is starting');
    }
  });
  return withConsole(context, id, serving);
}
