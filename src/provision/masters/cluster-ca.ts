// How the CLI comes to trust the first master: it learns the CA that kubeadm made there.
import { createHmac } from 'node:crypto';
import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { fetchUnverifiedClusterInfo, parseKubeconfig, type Waiting } from '../../kube/index.js';
import { bootFailureIn, clusterCaIn, consoleTail, joinTokenParts } from '../../machines/index.js';
import { serverAt } from './access.js';
import { CONSOLE_EVERY_MS } from './boot-watch.js';

/** The CA in cluster-info, if a holder of this token signed it. The signature is a JWS with its payload left out. */
export function signedClusterCa(clusterInfo: Readonly<Record<string, string>>, joinToken: string): string | undefined {
  const { id, secret } = joinTokenParts(joinToken);
  const { kubeconfig = '', [`jws-kubeconfig-${id}`]: jws = '' } = clusterInfo;
  const [header, , signature] = jws.split('.');
  const signed = `${header}.${Buffer.from(kubeconfig).toString('base64url')}`;
  const expected = createHmac('sha256', secret).update(signed).digest('base64url');
  return signature === expected ? parseKubeconfig(kubeconfig).ca : undefined;
}

export interface BootingMaster {
  readonly publicIp: string;
  /** The token in its user-data. */
  readonly joinToken: string;
  readonly consoleLog: () => Promise<string>;
}

/** Waits for the master's first boot. Its console tells of a failure early, and has the CA once the token is gone. */
export function learnClusterCa(master: BootingMaster, waiting: Waiting & { withinMs: number }): Promise<string> {
  const { clock, signal } = waiting;
  let consoleDue = clock.now() + CONSOLE_EVERY_MS;
  return waitFor('the master to boot', { ...waiting, everyMs: SECOND / 2 }, async () => {
    const call = { clock, signal, timeoutMs: 3 * SECOND };
    const clusterInfo = await fetchUnverifiedClusterInfo(serverAt(master.publicIp), call).catch(() => undefined);
    let ca = clusterInfo && signedClusterCa(clusterInfo, master.joinToken);
    if (!ca && clock.now() >= consoleDue) {
      consoleDue = clock.now() + CONSOLE_EVERY_MS;
      ca = caFromConsole(await master.consoleLog());
    }
    if (ca) return done(ca);
    return notYet(clusterInfo ? 'the control plane is starting' : 'the API server does not answer yet');
  });
}

function caFromConsole(consoleLog: string): string | undefined {
  const failure = bootFailureIn(consoleLog);
  if (failure === undefined) return clusterCaIn(consoleLog);
  throw new KubeUpError(`The master's boot failed: ${failure}`, {
    output: consoleTail(consoleLog),
    remedy: 'Remove the cluster with `down`, mend the cause, and run `up` again.',
  });
}
