// `--local` as most users will have it: cgroup v2, systemd, a login session, sudo, and the distribution's own Node.
import { execa } from 'execa';
import { foldersFrom } from '../../src/base/folders.js';
import { packagePath } from '../../src/base/package-files.js';
import { shellQuote } from '../../src/base/text.js';
import type { Mirror } from '../../test/support/mirror.js';
import { type Guest, KUBEADM_PATIENCE, type Lab, startGuest } from './guest.js';
import { playScript, report } from './report.js';

// conda's environments work only at the path where they were made, so the guest has them at the host's.
const cache = shellQuote(foldersFrom(process.env).cache);
const KUBE_UP = `KUBE_UP_CACHE=${cache} node kube-up/dist/cli.js`;

const LEFTOVERS = `{
  pgrep -a 'runc|containerd|kube|moto'; grep -l kube-up /proc/[0-9]*/mountinfo; ip link | grep kube-up; ip route | grep 198.1
  find /sys/fs/cgroup /run/kube-up .local/state/kube-up -name '*kube-up-*' -o -name cloud.json -o -name machines -o -user root -path '.local/*'
} 2>/dev/null | grep . || echo nothing`;

async function copyPackage(guest: Guest): Promise<void> {
  const archive = await execa('tar', ['-cz', 'package.json', 'dist', 'templates'], {
    cwd: packagePath(),
    encoding: 'buffer',
  });
  await guest.run('mkdir kube-up && tar -xz -C kube-up', archive.stdout);
  await guest.run(
    'cat >kube-up/templates/local/machine/etc/kube-up/overrides/init.yaml',
    Buffer.from(KUBEADM_PATIENCE),
  );
  await guest.run(`sudo chmod o+x /root && sudo chown debian ${cache}{,/local}`);
  await guest.run(`sudo chown -R debian ${cache}/local/{moto,kubernetes}-*`);
}

const UP = `${KUBE_UP} up --local --yes --example --minions 1`;

async function upAndPlay(guest: Guest): Promise<void> {
  // Under emulation `up` may run out of patience. It goes on from there when it is run again.
  const output = await guest.run(
    `for try in 1 2 3 4; do ${UP} --json >up.json 2>>up.log && exec cat up.json; done; cat up.log >&2; exit 1`,
  );
  const { example } = JSON.parse(output) as { example: { address: string; ports: { port: number }[] }[] };
  report(
    'A game',
    await guest.run(playScript(example[0]?.address ?? '', example[0]?.ports[0]?.port ?? 0)),
    /example.*hello/,
  );
}

export async function tryLocalCloud(lab: Lab, mirror: Mirror): Promise<void> {
  const files = { '/etc/apt/sources.list': `${mirror.aptSource}\n` };
  const guest = await startGuest(lab, { address: '10.0.0.6', userData: '#cloud-config\n{}', files });
  await guest.untilConsole(/Cloud-init .* finished/);
  await copyPackage(guest);
  report(
    'Host',
    await guest.run('id -un; node --version; stat -fc %T /sys/fs/cgroup; cat /proc/self/cgroup'),
    /cgroup2fs.*session/s,
  );
  await upAndPlay(guest);
  report('Cgroups', await guest.run("find /sys/fs/cgroup -name 'i-*' -prune"), /user-1000\.slice\/kube-up-.*\.scope/);
  await guest.run(`${KUBE_UP} down --local --yes --force`);
  report('Left after down', await guest.run(LEFTOVERS), /^nothing$/);

  await guest.run(`${UP} >/dev/null 2>&1 &`);
  await guest.until('a machine to run', 'ls .local/state/kube-up/local/*/machines/*/pid');
  const before = await guest.run('cat /proc/sys/kernel/random/boot_id');
  await guest.run('sync && sudo systemd-run --on-active=1 systemctl reboot --force --force');
  await guest.until('the host to restart', `grep -v ${before} /proc/sys/kernel/random/boot_id`);
  report('Left after a restart of the host', await guest.run(LEFTOVERS), /machines/);
  await guest.run(`${KUBE_UP} down --local --yes`);
  report('Left after down', await guest.run(LEFTOVERS), /^nothing$/);
}
