import { systemClock } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import type { Kind, KubeObject } from '../../base/kube-object.js';
import { type Progress, reported } from '../../base/progress.js';
import { done, type Look, notYet } from '../../base/wait.js';
import { type KubeApi, type Ref, waitOnCluster } from '../../kube/index.js';
import { fleetReport } from '../../reports/fleets.js';
import { shortName } from '../../reports/names.js';
import { type Condition, conditionOf, hasCondition } from '../../resources/core/index.js';
import { type Fleet, type GameServer, hasEnded, isStarting } from '../../resources/index.js';

interface RolloutOptions {
  readonly withinMs: number;
  readonly progress: Progress;
  readonly signal?: AbortSignal;
}

/** The fields of Kubernetes' own workloads that tell how far they are. */
interface Workload extends KubeObject {
  spec?: { replicas?: number };
  status?: { conditions?: Condition[] } & Partial<Record<Count, number>>;
}

type Count =
  | 'observedGeneration'
  | 'replicas'
  | 'updatedReplicas'
  | 'availableReplicas'
  | 'desiredNumberScheduled'
  | 'updatedNumberScheduled'
  | 'numberAvailable';

const FINISHED = done(undefined);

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

/** Follows each object that rolls out until it has. Other kinds are ready as soon as they are stored. */
export async function waitForRollouts(
  api: KubeApi,
  objects: readonly (Ref & { readonly kind: Kind })[],
  { withinMs, progress, signal }: RolloutOptions,
): Promise<void> {
  const waits = objects.map(async ({ kind, ...ref }) => {
    const check = CHECKS[`${kind.apiVersion} ${kind.kind}`];
    if (!check) return;
    const title = `${kind.kind} ${shortName(ref)}`;
    const remedy = `The change is stored, and goes on. See \`kube-up status\` and \`kube-up logs ${shortName(ref)}\`.`;
    await reported(progress, title, (onSaw) =>
      waitOnCluster(`the ${title}`, { clock: systemClock, withinMs, signal, remedy, onSaw }, async () =>
        check((await api.get(kind, ref, { signal })) as never),
      ),
    );
  });
  await Promise.all(waits);
}
