import type { Aws } from '../../aws/index.js';
import type { Settings } from '../../config/index.js';
import type { ScalerState } from '../../install/index.js';
import { type BootVersions, type Catalog, type Wanted } from '../../machines/index.js';
import type { Change, Problem } from '../../reports/types.js';
import type { BackupsView } from '../backups/view.js';
import type { OpenedBackup } from '../backups/open.js';
import type { Relock } from '../relock.js';
import type { ClusterRecord, Layout, Resize } from '../../records/schemas.js';
import type { Session } from '../session.js';
import type { Inventory } from '../survey/inventory.js';
import type { Survey } from '../survey/survey.js';

/** What there is, beside what is wanted. */
export interface Facts extends Survey {
  readonly settings: Settings;
  readonly boots: boolean;
  /** The stored one, or that of a new cluster. */
  readonly layout: Layout | undefined;
  /** What a cluster that has no record yet is made with. */
  readonly firstVersions?: BootVersions;
  /** The masters that are to be replaced. */
  readonly retiring: readonly string[];
  /** Whether the controller and the agent have yet to be installed or brought up to date. */
  readonly needsDeploy: boolean;
  /** What the planner is asked for, at first. */
  readonly wanted: Wanted;
  /** Absent unless it is wanted, installed and within reach. */
  readonly scaler?: ScalerState;
  /** Absent unless the ping service is on, and the cluster is within reach. */
  readonly pingProblems?: readonly Problem[];
  /** Absent unless backups are on, and their bucket has a name. */
  readonly backups?: BackupsView;
  /** Whether the command brings the programs in the cluster up to date, as `up` does and `grow` does not. */
  readonly upgrades?: boolean;
}

/** The same for every step. What one step learns reaches another only as its output. */
export interface StepContext extends Facts, Session {
  readonly catalog: Catalog;
  /** The unfinished change of size to store with the settings. */
  readonly resize: Resize | undefined;
  /** What `replace` stores with them. */
  readonly stores?: Pick<ClusterRecord, 'images' | 'formerImages' | 'renewal'>;
  readonly bystanders: ReadonlySet<string>;
  /** Only in a restore. */
  readonly backup?: OpenedBackup;
  /** A step that comes after the launches runs without the lock, and makes its changes through this. */
  readonly relock: Relock;
  /** Shows what the step is waiting for. With it, the context can be given to a wait. */
  readonly onSaw: (text: string) => void;
}

/** One way in which the cluster is not as it should be. `status` shows the problem, and a plan the change. */
export interface Finding extends Omit<Problem, 'remedy'> {
  /** What running the step would do about it. */
  readonly change?: Change;
  /** `up` leaves it so, and still succeeds. */
  readonly tolerated?: boolean;
  /** Running `up`, unless said otherwise. */
  readonly remedy?: string;
}

export const will = (action: Change['action'], what: string): { change: Change } => ({ change: { action, what } });

/** Things that are deleted together. */
export interface Holding {
  readonly what: string;
  readonly destroy: (aws: Aws) => Promise<void>;
}

export type Needs = Readonly<Record<string, Step<unknown>>>;

export type Inputs<N extends Needs> = { readonly [K in keyof N]: N[K] extends Step<infer Output> ? Output : never };

export interface StepDefinition<N extends Needs, Output> {
  readonly title: string;
  /** The steps whose outputs it takes. They give both the order and the types. */
  readonly needs: N;
  /** Where nothing boots it is skipped, and so is every step that needs it. */
  readonly needsMachines?: boolean;
  /** It gets no line of progress: another covers it, or it has nothing to tell. */
  readonly quiet?: boolean;
  /** Pure. */
  review?(facts: Facts): Iterable<Finding>;
  /** Looks before it changes anything, so that a second run resumes. */
  run(context: StepContext, inputs: Inputs<N>): Output | Promise<Output>;
  /** What `down` deletes for it, after all that the steps which need it hold. */
  holds?(inventory: Inventory): Holding[];
}

export type Step<Output> = StepDefinition<Needs, Output>;

export function step<const N extends Needs, Output>(definition: StepDefinition<N, Output>): Step<Output> {
  return definition;
}

/** These steps and all that they need, each after its needs. */
export function inOrder(goals: readonly Step<unknown>[]): Step<unknown>[] {
  const ordered = new Set<Step<unknown>>();
  const visit = (next: Step<unknown>): void => {
    if (ordered.has(next)) return;
    Object.values(next.needs).forEach(visit);
    ordered.add(next);
  };
  goals.forEach(visit);
  return [...ordered];
}

export const isSkipped = (next: Step<unknown>, boots: boolean): boolean =>
  !boots && inOrder([next]).some(({ needsMachines }) => needsMachines);

export const reviewSteps = (goals: readonly Step<unknown>[], facts: Facts): Finding[] =>
  inOrder(goals).flatMap((next) => (isSkipped(next, facts.boots) ? [] : [...(next.review?.(facts) ?? [])]));
