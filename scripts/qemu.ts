// Tries under qemu what the local machines cannot show. As root: npx tsx scripts/qemu.ts [boot] [local]
// It needs qemu-system-x86, qemu-utils, genisoimage, e2fsprogs and openssh-client, and a built dist/.
// Emulation works everywhere but is slow; QEMU_ACCEL=kvm is for hosts where KVM works.
// QEMU_HOLD_MINUTES keeps the guests for that long after a failure.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MINUTE, pause, systemClock } from '../src/base/clock.js';
import { foldersFrom } from '../src/base/folders.js';
import { prepare } from '../src/local/index.js';
import { installMirror, serveMirror } from '../test/support/mirror.js';
import { tryBootScript } from './qemu/boot-trial.js';
import { GATEWAY, openLab } from './qemu/guest.js';
import { guestImage } from './qemu/image.js';
import { tryLocalCloud } from './qemu/local-trial.js';
import { findIsolation, runOffline } from './test/offline.js';

const TRIALS = { boot: tryBootScript, local: tryLocalCloud };
const INSIDE = '--inside';
const words = process.argv.slice(2);
const { env } = process;

const context = { env, progress: (): void => {}, confirm: () => Promise.resolve(true) };
await prepare(context);
const [files, image] = await Promise.all([installMirror(context), guestImage(env)]);

if (words.includes(INSIDE)) {
  const scratch = await mkdtemp(join(tmpdir(), 'kube-up-qemu-'));
  const power = new AbortController();
  const lab = { image, scratch, accelerator: env.QEMU_ACCEL ?? 'tcg', signal: power.signal };
  await openLab(lab);
  const mirror = await serveMirror(files, GATEWAY);
  try {
    const chosen = Object.entries(TRIALS).filter(([name]) => words.length === 1 || words.includes(name));
    for (const [, trial] of chosen) await trial(lab, mirror);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
    await pause(systemClock, Number(env.QEMU_HOLD_MINUTES ?? 0) * MINUTE);
  } finally {
    power.abort();
    mirror.close();
    await rm(scratch, { recursive: true, force: true });
  }
} else {
  // All is installed, so the guests run in a network namespace with no route out.
  const isolation = await findIsolation(true);
  if (!isolation.hasRoot) throw new Error(`This script cannot run: ${isolation.obstacle ?? 'it needs root'}.`);
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1), INSIDE];
  if (!(await runOffline(isolation, again, { KUBE_UP_CACHE: foldersFrom(env).cache }))) process.exitCode = 1;
}
