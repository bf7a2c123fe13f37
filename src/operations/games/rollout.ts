import { SECOND, systemClock } from '../../base/clock.js';
import { DeadlineError, KubeUpError } from '../../base/errors.js';
import type { Kind, KubeObject } from '../../base/kube-object.js';
import { type Progress, reported } from '../../base/progress.js';
import { done, type Look, notYet } from '../../base/wait.js';
import { type KubeApi, type Ref, waitOnCluster } from '../../kube/index.js';
import { outputOf } from '../../reports/ended.js';
import { failsToStart, fleetReport } from '../../reports/fleets.js';
import { shortName } from '../../reports/names.js';
import { conditionOf, type Deployment, hasCondition } from '../../resources/core/index.js';
import { Fleet, type GameServer, hasEnded, isStarting } from '../../resources/index.js';
import { isKind } from '../owners.js';
import { lastFailedStart } from './ended.js';

interface RolloutOptions {
  readonly withinMs: number;
  readonly progress: Progress;
  readonly signal?: AbortSignal;
}

/** The fields of Kubernetes' own workloads that tell how far they are. */
type Workload = Deployment & { status?: Partial<Record<DaemonCount, number>> };
type DaemonCount = 'desiredNumberScheduled' | 'updatedNumberScheduled' | 'numberAvailable';

const FINISHED = done(undefined);
const FAILURE_LOOK_MS = 2 * SECOND;

/** Each throws if its object can no longer get there. */
const CHECKS: Readonly<Record<string, (object: never) => Look<void>>> = {
  'agones.dev/v1 Fleet'(fleet: Fleet) {
    const { state, size, ready, matches, message } = fleetReport(fleet);
    return state === 'ready' ? FINISHED : notYet(message ?? `${ready + matches} of ${size} servers are up`);
  },
  'agones.dev/v1 GameServer'(server: GameServer) {
    const seen = [server.status.state, server.status.message].filter(Boolean).join(': ');
    if (hasEnded(server)) throw failed(server, `The game server ${server.metadata.name} is ${seen}`);
    return isStarting(server) ? notYet(seen) : FINISHED;
  },
  'apps/v1 Deployment': checkReplicas,
  'apps/v1 StatefulSet': checkReplicas,
  'apps/v1 DaemonSet'(set: Workload) {
    const { desiredNumberScheduled = 0, updatedNumberScheduled = 0, numberAvailable = 0 } = set.status ?? {};
    return checkPods(set, Math.min(updatedNumberScheduled, numberAvailable), desiredNumberScheduled);
  },
  'batch/v1 Job'(job: Workload) {
    const failure = conditionOf(job, 'Failed');
    if (failure?.status === 'True') throw failed(job, `The Job ${job.metadata.name} failed: ${failure.message}`);
    return hasCondition(job, 'Complete') ? FINISHED : notYet('it has not finished');
  },
};

function failed({ metadata }: KubeObject, message: string): KubeUpError {
  const remedy = `Read \`kube-up logs ${shortName(metadata)}\`. Then delete it, and apply it again.`;
  return new KubeUpError(message, { remedy });
}

function checkReplicas(workload: Workload): Look<void> {
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = workload.status ?? {};
  if (replicas > updatedReplicas) return notYet(`${replicas - updatedReplicas} old pods remain`);
  return checkPods(workload, availableReplicas, workload.spec?.replicas ?? 1);
}

function checkPods({ metadata, status }: Workload, available: number, wanted: number): Look<void> {
  const isSeen = status?.observedGeneration === metadata.generation;
  return isSeen && available === wanted ? FINISHED : notYet(`${available} of ${wanted} pods are available`);
}

/** Shows the lines of a fleet's failing server as soon as there is one, and keeps the latest for the error. */
class FailingServer {
  output: string | undefined;
  private lookAt = 0;

  constructor(
    private readonly api: KubeApi,
    private readonly options: RolloutOptions,
  ) {}

  async follow(fleet: Fleet): Promise<void> {
    if (!failsToStart(fleet)) return (this.output = undefined);
    if (systemClock.now() < this.lookAt) return;
    this.lookAt = systemClock.now() + FAILURE_LOOK_MS;
    const server = await lastFailedStart(this.api, fleet, this.options.signal);
    if (!server) return;
    const output = outputOf(server);
    if (!this.output) this.options.progress({ kind: 'notice', text: output.replaceAll('\n', '\n  | ') });
    this.output = output;
  }
}

/** Follows each object that rolls out until it has. Other kinds are ready as soon as they are stored. */
export async function waitForRollouts(
  api: KubeApi,
  objects: readonly (Ref & { readonly kind: Kind })[],
  options: RolloutOptions,
): Promise<void> {
  const { withinMs, progress, signal } = options;
  const waits = objects.map(async ({ kind, ...ref }) => {
    const check = CHECKS[`${kind.apiVersion} ${kind.kind}`];
    if (!check) return;
    const title = `${kind.kind} ${shortName(ref)}`;
    const remedy = `The change is stored, and goes on. See \`kube-up status\` and \`kube-up logs ${shortName(ref)}\`.`;
    const failing = new FailingServer(api, options);
    const look = async (): Promise<Look<void>> => {
      const object = await api.get(kind, ref, { signal });
      if (isKind(kind, Fleet)) await failing.follow(object as Fleet);
      return check(object as never);
    };
    await reported(progress, title, (onSaw) =>
      waitOnCluster(`the ${title}`, { clock: systemClock, withinMs, signal, remedy, onSaw }, look),
    ).catch((error: unknown) => {
      const { output } = failing;
      throw error instanceof DeadlineError && output ? new DeadlineError(error.message, { remedy, output }) : error;
    });
  });
  await Promise.all(waits);
}
