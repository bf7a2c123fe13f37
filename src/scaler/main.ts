// The scaler as it runs in its pod. templates/manifests/scaler.yaml gives it its settings and its files.
import { createServer } from 'node:http';
import { systemClock } from '../base/clock.js';
import type { ScalerSettings } from '../install/scaler.js';
import { inClusterConnection, KubeClient } from '../kube/index.js';
import { SCALER_NAME } from '../resources/index.js';
import { adoptLocalEndpoints } from '../runtime/local-endpoints.js';
import { createLog } from '../runtime/log.js';
import { ScalerMetrics } from './metrics.js';
import { runScaler } from './run.js';

const HTTP_PORT = 8081;

const log = createLog(process.env.LOG_LEVEL);
const stop = new AbortController();
process.once('SIGTERM', () => stop.abort());

const metrics = new ScalerMetrics();
let hasSeenAws = false;
let isStandby = false;
createServer(({ url }, response) => {
  const { registry } = metrics;
  // A standby is ready as it is, and has no figures of its own.
  if (isStandby && url === '/readyz') response.end();
  else if (url === '/metrics') {
    // Prometheus 3 takes a reply with no content type for a failure, even an empty one.
    const figures = isStandby ? Promise.resolve('') : registry.metrics();
    void figures.then((text) => response.setHeader('content-type', registry.contentType).end(text));
  } else response.writeHead(url === '/healthz' ? 200 : url !== '/readyz' ? 404 : hasSeenAws ? 200 : 503).end();
}).listen(HTTP_PORT);

try {
  const settings = JSON.parse(process.env.KUBE_UP_SCALER_SETTINGS ?? '') as ScalerSettings;
  await runScaler({
    api: new KubeClient(inClusterConnection(), { userAgent: SCALER_NAME }),
    clock: systemClock,
    log,
    metrics,
    settings,
    identity: process.env.POD_NAME ?? SCALER_NAME,
    endpoint: await adoptLocalEndpoints(),
    onLook: () => (hasSeenAws = true),
    onRole: (role) => (isStandby = settings.hasStandbys === true && role === 'standby'),
    signal: stop.signal,
  });
  process.exit(0);
} catch (error) {
  log.fatal(error);
  process.exit(1);
}
