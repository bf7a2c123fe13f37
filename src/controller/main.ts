// The controller as it runs in its pod. Its settings come from the Deployment that `install` writes.
import { systemClock } from '../base/clock.js';
import { type ControllerSettings, SETTINGS_VARIABLE } from '../install/controller-settings.js';
import { HTTP_PORT, TLS_PORT } from '../install/endpoints.js';
import { inClusterConnection, KubeClient } from '../kube/index.js';
import { CONTROLLER_NAME } from '../resources/index.js';
import { createLog } from '../runtime/log.js';
import { logReader } from './ended/read-log.js';
import { httpProbe } from './liveness/probe.js';
import { runController } from './run.js';

const log = createLog(process.env.LOG_LEVEL);
const stop = new AbortController();
process.once('SIGTERM', () => stop.abort());

try {
  const api = new KubeClient(inClusterConnection(), { userAgent: CONTROLLER_NAME });
  await runController({
    api,
    clock: systemClock,
    random: Math.random,
    log,
    settings: JSON.parse(process.env[SETTINGS_VARIABLE] ?? '') as ControllerSettings,
    probe: httpProbe(),
    readLog: logReader(api),
    identity: process.env.POD_NAME ?? CONTROLLER_NAME,
    nodeAddress: process.env.NODE_ADDRESS,
    tlsPort: TLS_PORT,
    httpPort: HTTP_PORT,
    signal: stop.signal,
  });
  process.exit(0);
} catch (error) {
  log.fatal(error);
  process.exit(1);
}
