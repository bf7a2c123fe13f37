// The built `kube-up ui`, and Chromium to look at it. The benchmark uses these too.
import { execa } from 'execa';
import { createInterface } from 'node:readline';
import { chromium } from 'playwright-core';
import { packagePath } from '../../src/base/package-files.js';
import { findProgram } from '../../src/local/programs.js';

export function launchChromium() {
  const executablePath = findProgram('chromium', process.env.PATH);
  if (!executablePath) throw new Error('Found no chromium on PATH. `npm test` installs it.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export type RunningUi = Awaited<ReturnType<typeof startUi>>;

/** With a kubeconfig, and no AWS credentials. */
export async function startUi(kubeconfig: string, home: string, port = 0) {
  const words = [packagePath('dist', 'cli.js'), 'ui', '--kubeconfig', kubeconfig, '--port', `${port}`, '--json'];
  const child = execa(process.execPath, words, { cwd: home, env: { HOME: home }, extendEnv: false, reject: false });
  for await (const line of createInterface(child.stdout)) {
    const printed = JSON.parse(line) as { url: string; port: number };
    const { origin, hash } = new URL(printed.url);
    const stop = () => (child.kill('SIGINT'), child);
    return { ...printed, origin, secret: hash.replace('#secret=', ''), pid: child.pid!, ended: child, stop };
  }
  throw new Error(`kube-up ui did not start: ${(await child).stderr}`);
}
