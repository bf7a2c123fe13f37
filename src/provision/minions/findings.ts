// The planner's actions in words, for a plan and for `status`. Nothing here does I/O.
import type { Instance } from '../../aws/index.js';
import { counted } from '../../base/text.js';
import * as machines from '../../machines/index.js';
import type { Change } from '../../reports/types.js';
import { isNodeReady, pressuresOn } from '../../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';
import type { Facts, Finding } from '../graph/step.js';

const will = (action: Change['action'], what: string): { change: Change } => ({ change: { action, what } });

const readConsole = (id: string): string => `Read its console with \`kube-up logs ${id}\`.`;

export function reviewMachines({ machines: seen, wanted }: Pick<Facts, 'machines' | 'wanted'>): Finding[] {
  const counts = machines.headcounts(seen, wanted);
  const sizeOf = (name: string): string => {
    const count = counts.find(({ group }) => group.name === name);
    return `The group ${name} has ${counted(count?.staying.length ?? 0, 'minion')} and should have ${count?.group.size}.`;
  };
  const ofAction = (action: machines.Action): Finding[] => {
    if ('instance' in action)
      return [...ofMachine(seen, action)].map((finding) => ({ ...finding, subject: action.instance.id }));
    if (action.do === 'delete route') {
      const message = `The route for ${action.destination} leads to an instance that is gone.`;
      return [
        {
          code: 'route-dead',
          subject: action.destination,
          message,
          ...will('delete', `Dead route ${action.destination}`),
        },
      ];
    }
    if (action.do === 'delete node') {
      const message = `The Node ${action.name} has no instance.`;
      return [{ code: 'node-stale', subject: action.name, message, ...will('delete', `Stale Node ${action.name}`) }];
    }
    if (!('group' in action)) return [];
    const { name, instanceTypes, spot } = action.group;
    const count = counts.find(({ group }) => group.name === name)?.launch ?? 0;
    const what = `${counted(count, 'minion')} in the group ${name} (${instanceTypes.join(' or ')}${spot ? ', spot' : ''})`;
    return [{ code: 'minions-missing', subject: name, message: sizeOf(name), ...(count > 0 && will('create', what)) }];
  };
  const extras = counts.flatMap(({ group: { name, size }, staying: { length } }): Finding[] => {
    const remedy = `Run \`kube-up shrink --to ${size} --group ${name}\`, or keep them with \`kube-up grow --to ${length} --group ${name}\`.`;
    return length > size
      ? [{ code: 'minions-extra', subject: name, message: sizeOf(name), tolerated: true, remedy }]
      : [];
  });
  const running = seen.instances.filter(({ state }) => state === 'running');
  return [
    ...machines.planMachines(seen, wanted).flatMap(ofAction),
    ...extras,
    ...running.flatMap((one) => pressure(seen, one)),
  ];
}

function* ofMachine(seen: machines.Seen, action: machines.MachineAction): Generator<Omit<Finding, 'subject'>> {
  const { instance } = action;
  const { id, state } = instance;
  switch (action.do) {
    case 'start':
      return yield { code: 'instance-stopped', message: `${id} is stopped.`, ...will('change', `Start ${id}`) };
    case 'wire': {
      if (seen.cluster && !machines.nodeOf(seen, instance)) yield* ofMachine(seen, { ...action, do: 'approve' });
      const message = `${id} has its source/dest check on, which drops its pods' packets.`;
      if (instance.checksSourceDest)
        yield { code: 'source-dest-check', message, ...will('change', `Turn off the source/dest check of ${id}`) };
      const { podCidr, route } = action;
      const fault = machines.faultOfRoute(route, instance);
      if (!fault) return;
      return yield {
        code: route ? 'route-wrong' : 'route-missing',
        message: `The route for the pods of ${id} (${podCidr}) ${fault}.`,
        ...will(route ? 'change' : 'create', `Route ${podCidr} to ${id}`),
      };
    }
    case 'approve': {
      const what = machines.isMaster(instance) ? `Admit ${id}` : `Admit ${id}, or replace it if it does not join`;
      return yield { code: 'node-not-joined', message: `${id} has not joined.`, ...will('change', what) };
    }
    case 'admit': {
      const change = will('change', `Set the addresses, labels and taints of the Node ${id}`);
      return yield machines.hasRightAddresses(action.node, action.setUp)
        ? { code: 'node-not-set-up', message: `The Node ${id} lacks its pod range, labels or taints.`, ...change }
        : { code: 'address-changed', message: `The Node ${id} does not have its instance's addresses.`, ...change };
    }
    case 'drain': {
      const change = will(
        'delete',
        `Minion ${id}, ${action.reason === 'spot' ? 'which AWS is taking back' : 'which is not Ready'}, once it holds no game`,
      );
      return yield action.reason === 'spot'
        ? { code: 'spot-interruption', message: `AWS is about to take ${id} back.`, ...change }
        : {
            code: 'node-not-ready',
            message: `${id} is not Ready.`,
            remedy: `${readConsole(id)} Replace it with \`kube-up up\`.`,
            ...change,
          };
    }
    case 'take back':
    case 'remove': {
      const change =
        action.do === 'remove'
          ? will('delete', `Minion ${id}, which has drained`)
          : will('change', `Take back ${id}, which is draining`);
      return yield { code: 'node-draining', message: `${id} is draining, and has not been removed yet.`, ...change };
    }
  }
  if (action.phase === 'draining') yield* ofDraining(seen, instance);
  else if (action.phase === 'launched') {
    const change = will('change', state === 'stopping' ? `Start ${id}` : `Wire ${id} once it runs`);
    yield {
      code: state === 'stopping' ? 'instance-stopped' : 'instance-pending',
      message: `${id} is ${state}.`,
      ...change,
    };
  } else if (action.state === 'has no agent yet') {
    const remedy = `Read the events and the log of its agent's pod, in the namespace ${SYSTEM_NAMESPACE}.`;
    yield { code: 'agent-missing', message: `${id} has no agent, so it can take no game.`, remedy };
  } else if (seen.cluster) yield { code: 'node-not-ready', message: `${id} is not Ready.`, remedy: readConsole(id) };
}

function* ofDraining(seen: machines.Seen, instance: Instance): Generator<Omit<Finding, 'subject'>> {
  const { id } = instance;
  const node = machines.nodeOf(seen, instance);
  const remedy =
    node && machines.drainReasonOf(node) === 'shrink'
      ? 'Finish with `kube-up shrink`, or take it back with `kube-up grow`.'
      : 'Run `kube-up up` once it holds no game.';
  yield { code: 'node-draining', message: `${id} is draining, and has not been removed yet.`, tolerated: true, remedy };
  if (!node || isNodeReady(node)) return;
  const orEnd = `To end it with any match that it has, run \`kube-up shrink --node ${id} --force --deadline 0s\`.`;
  yield {
    code: 'node-not-ready',
    message: `${id} is not Ready.`,
    tolerated: true,
    remedy: `${readConsole(id)} ${orEnd}`,
  };
}

function pressure(seen: machines.Seen, instance: Instance): Finding[] {
  const node = machines.nodeOf(seen, instance);
  const pressures = node ? pressuresOn(node).join(' and ') : '';
  if (!pressures) return [];
  const message = `${instance.id} reports ${pressures}, so it gives up its idle servers and takes no new match.`;
  const remedy = "Make the games' requests match what they use, or give the group a larger type or disk.";
  return [{ code: 'node-under-pressure', subject: instance.id, message, remedy, tolerated: true }];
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
