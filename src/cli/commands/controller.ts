import { UsageError } from '../../base/errors.js';
import { CATALOG } from '../../config/catalog.js';
import type { Command } from '../command.js';
import { untilInterrupted } from '../waiting.js';

export const controller: Command<'controller'> = {
  name: 'controller',
  summary: 'run the controller as a plain process, against any Kubernetes API server',
  flags: {
    kubeconfig: { value: 'file', about: 'the cluster to serve' },
    install: { about: 'first install its resources, with their webhooks and the allocation API pointing at it' },
    portRange: CATALOG.portRange,
    portRanges: CATALOG.portRanges,
    reservedPorts: CATALOG.reservedPorts,
    address: { value: 'address', about: 'where the API server can reach this process' },
    tlsPort: { value: 'port', about: 'for the webhooks and the allocation API' },
    httpPort: { value: 'port', about: 'for health and metrics' },
    allocatorPort: { value: 'port', about: 'for the allocator service' },
  },
  async run({ flags, settings, signal }) {
    const kubeconfig = flags.text('kubeconfig');
    if (!kubeconfig) throw new UsageError('The controller needs --kubeconfig.');
    const { portRange, portRanges, reservedPorts } = settings;
    const port = (key: string): number | undefined => flags.number(key, 0, 65_535);
    const options = {
      kubeconfig,
      install: flags.isOn('install'),
      portRange,
      portRanges,
      reservedPorts,
      address: flags.text('address'),
      tlsPort: port('tlsPort'),
      httpPort: port('httpPort'),
      allocatorPort: port('allocatorPort'),
      logLevel: flags.isOn('verbose') ? ('debug' as const) : undefined,
    };
    const { runControllerProcess } = await import('../../controller/index.js');
    return untilInterrupted(signal, () => runControllerProcess({ ...options, signal }));
  },
};
