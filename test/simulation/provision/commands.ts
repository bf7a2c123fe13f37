import type { CallRecord, Fault } from '../../../src/local/front/index.js';
import type { ClusterReport, DownReport } from '../../../src/provision/index.js';
import type { TestCloud } from '../../support/cloud.js';
import { operatorNamed, type Operator } from '../../support/operator.js';
import type { Command, Group, Stop } from './histories.js';

/** Each group's size in a new cluster, unless `up` is told another. */
export const FIRST_SIZE = 1;

export interface Outcome {
  readonly command: Command;
  readonly calls: readonly CallRecord[];
  readonly stopped?: Stop['kind'];
  readonly report?: ClusterReport | DownReport;
  readonly error?: unknown;
}

const isStop = (mishap: Fault | Stop): mishap is Stop => mishap.kind === 'kill' || mishap.kind === 'ctrl-c';

function start(me: Operator, { name, group = 'default', to }: Command, groups: readonly Group[], signal: AbortSignal) {
  if (name === 'status') return me.status();
  if (name === 'down') return me.down({ signal });
  if (name !== 'up') return me[name]({ group, to, signal });
  const spare = { name: 'spare', size: FIRST_SIZE, spot: true, instanceTypes: ['c6i.large', 'c5.large'] };
  return me.up({ minions: to, initialMinions: FIRST_SIZE, groups: groups.length > 1 ? [spare] : [] }, { signal });
}

/** Runs each command as a new operator, who has a key of their own and nothing on their disk. */
export class Operators {
  private readonly listeners = new Map<string, (call: CallRecord) => void>();

  constructor(
    private readonly cloud: TestCloud,
    private readonly groups: readonly Group[],
  ) {}

  readonly onCall = (call: CallRecord) => this.listeners.get(call.accessKeyId)?.(call);

  async run(command: Command): Promise<Outcome> {
    const { cloud } = this;
    const accessKeyId = `operator-${this.listeners.size + 1}`;
    const { mishaps = [] } = command;
    const stop = mishaps.find(isStop);
    const ending = new AbortController();
    const end = () => {
      if (stop?.kind === 'kill') cloud.inject({ kind: 'error', code: 'Killed', accessKeyId });
      ending.abort();
    };
    const calls: CallRecord[] = [];
    let cancelEnd = () => {};
    this.listeners.set(accessKeyId, (call) => {
      const earlier = calls.filter(({ action }) => action === call.action).length;
      calls.push(call);
      if (call.action !== stop?.action || earlier !== (stop.skip ?? 0)) return;
      if (stop.afterMs) cancelEnd = cloud.clock.after(stop.afterMs, end);
      else end();
    });
    for (const fault of mishaps) if (!isStop(fault)) cloud.inject({ ...fault, accessKeyId });

    const result = await start(operatorNamed(accessKeyId, cloud), command, this.groups, ending.signal).then(
      (report) => ({ report }),
      (error: unknown) => ({ error }),
    );
    cancelEnd();
    return { command, calls, stopped: ending.signal.aborted ? stop?.kind : undefined, ...result };
  }
}
