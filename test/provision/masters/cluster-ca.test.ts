import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { systemClock } from '../../../src/base/clock.js';
import { formatKubeconfig } from '../../../src/kube/index.js';
import { clusterCaIn } from '../../../src/machines/boot/console-log.js';
import { learnClusterCa, signedClusterCa } from '../../../src/provision/masters/cluster-ca.js';
import { authority } from '../../machines/boot/boots.js';

const TOKEN = 'abcdef.0123456789abcdef';
const base64url = (text: string) => Buffer.from(text).toString('base64url');

function clusterInfo(secret: string) {
  const kubeconfig = formatKubeconfig('c', { server: 'https://10.0.0.4:6443', ca: authority.cert });
  const header = base64url('{"alg":"HS256","kid":"abcdef"}');
  const signature = createHmac('sha256', secret).update(`${header}.${base64url(kubeconfig)}`);
  return { kubeconfig, 'jws-kubeconfig-abcdef': `${header}..${signature.digest('base64url')}` };
}

test('cluster-info is believed only when our token signed exactly that text', () => {
  const signed = clusterInfo('0123456789abcdef');
  expect(signedClusterCa(signed, TOKEN)).toBe(authority.cert);
  expect(signedClusterCa(clusterInfo('another secret'), TOKEN)).toBeUndefined();
  expect(signedClusterCa({ ...signed, kubeconfig: `${signed.kubeconfig}#` }, TOKEN)).toBeUndefined();
  expect(signedClusterCa({ kubeconfig: signed.kubeconfig }, TOKEN)).toBeUndefined();
});

const caLine = `[ 41.2] cloud-init[700]: kube-up: cluster-ca ${Buffer.from(authority.cert).toString('base64')}\r\n`;

test('a console line that the kernel cut short is passed over', () => {
  const cut = `${caLine.slice(0, 300)}[ 42.0] audit: something\r\n`;
  expect(clusterCaIn(caLine + cut)).toBe(authority.cert);
  expect(clusterCaIn(cut)).toBeUndefined();
});

/** A master whose API server never answers, seen with time running 100 times as fast. */
function silentMaster(consoleLog: string) {
  const clock = {
    now: () => Date.now() * 100,
    after: (ms: number, act: () => void) => systemClock.after(ms / 100, act),
  };
  const master = { publicIp: '127.0.0.2', joinToken: TOKEN, consoleLog: async () => consoleLog };
  return learnClusterCa(master, { clock, withinMs: 3_600_000 });
}

test('the console gives the CA when cluster-info does not', async () => {
  expect(await silentMaster(caLine)).toBe(authority.cert);
});

test('a failed boot ends the wait with its cause and the end of the log', async () => {
  await expect(silentMaster('earlier line\nkube-up: boot failed: wrong checksum\n')).rejects.toMatchObject({
    message: "The master's boot failed: wrong checksum",
    output: expect.stringContaining('earlier line'),
  });
});
