// The planner's actions in words, for a plan and for `status`. Nothing here does I/O.
import type { Instance } from '../../aws/index.js';
import { counted } from '../../base/text.js';
import { hasScaler, howToSet, isScaled } from '../../config/index.js';
import * as machines from '../../machines/index.js';
import { pressureProblems } from '../../reports/pressure.js';
import { isNodeReady } from '../../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';
import { type Facts, type Finding, will } from '../graph/step.js';
import { storedRenewal } from '../records.js';
import { withoutRoutine } from './routine.js';

type Unnamed = Omit<Finding, 'subject'>;

export function* reviewMachines(
  facts: Pick<Facts, 'machines' | 'wanted'> & Partial<Pick<Facts, 'store'>>,
): Generator<Finding> {
  const { machines: seen, wanted, store } = facts;
  const renewal = store && storedRenewal(store, wanted.settings, seen);
  const [due] = renewal?.due ?? [];
  if (renewal && due) {
    const message = `A renewal has yet to replace ${counted(renewal.due.size, 'minion')}, such as ${due}.`;
    const scalers = hasScaler(wanted.settings) ? ' In a group that scales itself, the scaler does that.' : '';
    yield {
      code: 'renewal-unfinished',
      subject: due,
      message,
      remedy: `Go on with \`kube-up replace\`.${scalers}`,
      tolerated: true,
    };
  }
  for (const { group, staying, launch, overLimit } of machines.headcounts(seen, wanted)) {
    const { name: subject, size, instanceTypes, spot } = group;
    const message = `The group ${subject} has ${counted(staying.length, 'minion')} and should have ${size}.`;
    const what = `${counted(launch, 'minion')} in the group ${subject} (${instanceTypes.join(' or ')}${spot ? ', spot' : ''})`;
    if (launch > 0 && !wanted.leaving) yield { code: 'minions-missing', subject, message, ...will('create', what) };
    else if (overLimit > 0 && !wanted.leaving) {
      const remedy = `Its max counts the minions that are draining. Wait until they have gone, or ${howToSet(group, 'max', 'N')}.`;
      yield { code: 'minions-missing', subject, message, tolerated: true, remedy };
    }
    if (isScaled(group) || staying.some(({ id }) => renewal?.due.has(id))) continue;
    const remedy = `Run \`kube-up shrink --to ${size} --group ${subject}\`, or keep them with \`kube-up grow --to ${staying.length} --group ${subject}\`.`;
    if (staying.length > size) yield { code: 'minions-extra', subject, message, tolerated: true, remedy };
  }
  for (const action of withoutRoutine(seen, wanted, machines.planMachines(seen, wanted))) {
    if (action.do === 'delete route') {
      const subject = action.destination;
      const message = `The route for ${subject} leads to an instance that is gone.`;
      yield { code: 'route-dead', subject, message, ...will('delete', `Dead route ${subject}`) };
    } else if (action.do === 'delete node') {
      const message = `The Node ${action.name} has no instance.`;
      yield { code: 'node-stale', subject: action.name, message, ...will('delete', `Stale Node ${action.name}`) };
    } else if (action.do === 'drop entry') {
      const { id: subject } = action;
      const message = `${subject} is gone, and is still listed as fenced.`;
      yield {
        code: 'fence-stale',
        subject,
        message,
        ...will('delete', `The entry of ${subject} in the list of fenced minions`),
      };
    } else if ('instance' in action && !machines.isFenced(action.instance)) {
      const findings = action.phase === 'draining' ? ofDeparture(seen, wanted, action) : ofArrival(seen, action);
      for (const finding of findings) yield { ...finding, subject: action.instance.id };
    }
  }
  for (const minion of wanted.leaving ? [] : machines.fencedOf(seen)) yield ofFenced(seen, wanted, minion);
  for (const node of seen.cluster?.nodes.values() ?? []) {
    for (const problem of pressureProblems(node)) yield { ...problem, tolerated: true };
  }
}

const howToForce = (id: string): string =>
  `To end it with any match that it has, run \`kube-up shrink --node ${id} --force --deadline 0s\`.`;

function ofFenced({ cluster }: machines.Seen, { settings }: machines.Wanted, minion: Instance): Finding {
  const { id } = minion;
  const finished = machines.whyFinished(cluster, minion);
  const message = `${id} was fenced by a restore, and ${finished ?? machines.describeWord(cluster, minion)}.`;
  const finding = { code: 'node-fenced', subject: id, message };
  if (finished) return { ...finding, ...will('delete', `Minion ${id}, which is fenced and holds no match`) };
  const remover = hasScaler(settings) ? 'The scaler removes it' : 'Run `kube-up up` to remove it';
  return {
    ...finding,
    tolerated: true,
    remedy: `${remover} once its agent says that its matches have ended. ${howToForce(id)}`,
  };
}

function notReady(id: string, more = ''): Unnamed {
  const remedy = `Read its console with \`kube-up logs ${id}\`. ${more}`.trim();
  return { code: 'node-not-ready', message: `${id} is not Ready.`, remedy };
}

function* ofArrival(seen: machines.Seen, action: machines.MachineAction): Generator<Unnamed> {
  const { instance } = action;
  const { id, state } = instance;
  if (state !== 'running') {
    const change = will('change', state === 'pending' ? `Wire ${id} once it runs` : `Start ${id}`);
    yield {
      code: state === 'pending' ? 'instance-pending' : 'instance-stopped',
      message: `${id} is ${state}.`,
      ...change,
    };
  } else if (seen.cluster && !machines.nodeOf(seen, instance)) {
    const what = machines.isMaster(instance) ? `Admit ${id}` : `Admit ${id}, or replace it if it does not join`;
    yield { code: 'node-not-joined', message: `${id} has not joined.`, ...will('change', what) };
  }
  if (action.do === 'wire') {
    const { podCidr, route } = action;
    if (instance.checksSourceDest) {
      const message = `${id} has its source/dest check on, which drops its pods' packets.`;
      yield { code: 'source-dest-check', message, ...will('change', `Turn off the source/dest check of ${id}`) };
    }
    const fault = machines.faultOfRoute(route, instance);
    const message = `The route for the pods of ${id} (${podCidr}) ${fault}.`;
    const change = will(route ? 'change' : 'create', `Route ${podCidr} to ${id}`);
    if (fault) yield { code: route ? 'route-wrong' : 'route-missing', message, ...change };
  } else if (action.do === 'admit') {
    const change = will('change', `Set the addresses, labels and taints of the Node ${id}`);
    yield machines.hasRightAddresses(action.node, action.setUp)
      ? { code: 'node-not-set-up', message: `The Node ${id} lacks its pod range, labels or taints.`, ...change }
      : { code: 'address-changed', message: `The Node ${id} does not have its instance's addresses.`, ...change };
  } else if (action.do === 'wait' && action.phase === 'admitted') {
    const remedy = `Read the events and the log of its agent's pod, in the namespace ${SYSTEM_NAMESPACE}.`;
    const noAgent = { code: 'agent-missing', message: `${id} has no agent, so it can take no game.`, remedy };
    yield action.state === machines.NO_AGENT ? noAgent : notReady(id);
  }
}

function* ofDeparture(
  seen: machines.Seen,
  wanted: machines.Wanted,
  action: machines.MachineAction,
): Generator<Unnamed> {
  const { id } = action.instance;
  const node = machines.nodeOf(seen, action.instance);
  const draining = { code: 'node-draining', message: `${id} is draining, and has not been removed yet.` };
  if (action.do === 'take back') yield { ...draining, ...will('change', `Take back ${id}, which is draining`) };
  else if (action.do === 'remove') yield { ...draining, ...will('delete', `Minion ${id}, which has drained`) };
  else if (action.do === 'drain' && action.reason === 'spot') {
    const change = will('delete', `Minion ${id}, which AWS is taking back, once it holds no game`);
    yield { code: 'spot-interruption', message: `AWS is about to take ${id} back.`, ...change };
  } else if (action.do === 'drain') {
    const change = will('delete', `Minion ${id}, which is not Ready, once it holds no game`);
    yield { ...notReady(id, 'Replace it with `kube-up up`.'), ...change };
  } else if (node) {
    const reason = machines.drainReasonOf(node);
    const finish = `Finish with \`kube-up shrink${reason === 'idle' ? ` --node ${id}` : ''}\`, or take it back with \`kube-up grow\`.`;
    const isScalers = machines.isInScaledGroup(wanted, action.instance);
    const byHand = machines.isForSize(reason) ? finish : 'Run `kube-up up` once it holds no game.';
    const remedy = isScalers ? 'The scaler removes it once it holds no game.' : byHand;
    if (reason) yield { ...draining, remedy, tolerated: true };
    if (!isNodeReady(node)) yield { ...notReady(id, howToForce(id)), tolerated: true };
  }
}

/** The labels that stay on a Node for now, though its group has others. */
export function describeHeldLabels({ machines: seen, wanted }: Pick<Facts, 'machines' | 'wanted'>): string[] {
  return machines.minionsOf(seen).flatMap((minion) => {
    const [node, contents] = [machines.nodeOf(seen, minion), seen.cluster?.contents.get(minion.id)];
    const held =
      node && contents ? machines.heldLabels(node, { ...machines.nodeSetUpOf(minion, wanted), ...contents }) : [];
    if (held.length === 0) return [];
    const labels = held.map((key) =>
      node?.metadata.labels?.[key] === undefined ? `no ${key}` : `${key}=${node.metadata.labels[key]}`,
    );
    return `${minion.id} keeps ${labels.join(', ')} until the games that select that have ended. Run up again then`;
  });
}
