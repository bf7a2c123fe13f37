import { execa } from 'execa';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { HOUR, SECOND } from '../../src/base/clock.js';
import { readIfPresent } from '../../src/base/files.js';
import { lastLines } from '../../src/base/text.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';

/** This namespace's address on the guests' bridge: their gateway, mirror and metadata service. */
export const GATEWAY = '10.0.0.1';
const BRIDGE = 'guests';

export interface Lab {
  /** Holds the kernel, the initrd and the disk that every guest starts from. */
  readonly image: string;
  readonly scratch: string;
  readonly accelerator: string;
  /** Powers every guest off. */
  readonly signal: AbortSignal;
}

export interface GuestPlan {
  readonly address: string;
  readonly userData: string | Buffer;
  /** Written before the user-data runs, by path. */
  readonly files: Readonly<Record<string, string>>;
}

export interface Guest {
  readonly address: string;
  /** Runs a script as the user `debian`, in a login session. */
  run(script: string, input?: Uint8Array): Promise<string>;
  /** Repeats a script until it succeeds. */
  until(subject: string, script: string): Promise<string>;
  /** Returns the first line of the console that matches. */
  untilConsole(pattern: RegExp, meanwhile?: () => Promise<unknown>): Promise<string>;
}

export const PATIENTLY = { everyMs: 10 * SECOND, withinMs: 2 * HOUR };

/** For kubeadm's InitConfiguration. An emulated processor is too slow for its defaults. */
export const KUBEADM_PATIENCE =
  'timeouts: { controlPlaneComponentHealthCheck: 30m, kubeletHealthCheck: 30m, kubernetesAPICall: 10m }\n';

export async function openLab({ scratch }: Lab): Promise<void> {
  await execa('ip', ['-batch', '-'], {
    input: `link add ${BRIDGE} up type bridge\naddress add ${GATEWAY}/21 dev ${BRIDGE}\n`,
  });
  await execa('sysctl', [
    '-qw',
    'net.ipv4.ip_forward=1',
    ...['all', BRIDGE].map((link) => `net.ipv4.conf.${link}.send_redirects=0`),
  ]);
  await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(scratch, 'key')]);
}

async function writeSeed({ scratch }: Lab, folder: string, { address, userData, files }: GuestPlan): Promise<void> {
  const ethernet = { match: { name: 'e*' }, addresses: [`${address}/21`], routes: [{ to: '0.0.0.0/0', via: GATEWAY }] };
  const seed = {
    'user-data': userData,
    'meta-data': stringify({
      'instance-id': address,
      'public-keys': [await readFile(join(scratch, 'key.pub'), 'utf8')],
    }),
    'network-config': stringify({
      version: 2,
      ethernets: { first: { ...ethernet, nameservers: { addresses: [GATEWAY] } } },
    }),
    'vendor-data': `#cloud-config\n${stringify({ resize_rootfs: false, ssh_genkeytypes: ['ed25519'], write_files: Object.entries(files).map(([path, content]) => ({ path, content })) })}`,
  };
  for (const [name, content] of Object.entries(seed)) await writeFile(join(folder, name), content);
  await execa('genisoimage', ['-quiet', '-output', 'seed.iso', '-volid', 'cidata', '-rock', ...Object.keys(seed)], {
    cwd: folder,
  });
}

export async function startGuest(lab: Lab, plan: GuestPlan): Promise<Guest> {
  const { image, scratch, accelerator } = lab;
  const { address } = plan;
  const hostNumber = address.split('.')[3] ?? '';
  const tap = `guest${hostNumber}`;
  const cwd = join(scratch, tap);
  await mkdir(cwd);
  await writeSeed(lab, cwd, plan);
  await execa('qemu-img', ['create', '-q', '-f', 'qcow2', '-F', 'raw', '-b', join(image, 'disk.raw'), 'disk.qcow2'], {
    cwd,
  });
  await execa('ip', ['-batch', '-'], { input: `tuntap add ${tap} mode tap\nlink set ${tap} master ${BRIDGE} up\n` });
  const options = {
    accel: accelerator,
    // An emulated guest's clock counts its instructions, so that a slow host does not trip Kubernetes' timeouts.
    ...(accelerator === 'tcg' && { icount: 'shift=0,sleep=on' }),
    cpu: 'Nehalem',
    smp: '2',
    m: '4096',
    display: 'none',
    serial: 'file:console.log',
    kernel: join(image, 'vmlinuz'),
    initrd: join(image, 'initrd'),
    append: 'root=/dev/vda rw console=ttyS0 mitigations=off systemd.default_timeout_start_sec=1800',
    nic: `tap,ifname=${tap},script=no,downscript=no,model=virtio-net-pci,mac=52:54:00:00:00:${hostNumber.padStart(2, '0')}`,
  };
  const drives = ['file=disk.qcow2,if=virtio,cache=unsafe', 'file=seed.iso,if=virtio,format=raw,readonly=on'];
  const args = [
    ...Object.entries(options).flatMap(([name, value]) => [`-${name}`, value]),
    ...drives.flatMap((drive) => ['-drive', drive]),
  ];
  void execa('qemu-system-x86_64', args, { cwd, stderr: 'inherit', reject: false, cancelSignal: lab.signal });

  const settings = [
    'BatchMode=yes',
    'ConnectTimeout=300',
    'ServerAliveInterval=30',
    'ServerAliveCountMax=20',
    'ControlMaster=auto',
    `ControlPath=${cwd}/ssh`,
    'ControlPersist=600',
    'StrictHostKeyChecking=accept-new',
    `UserKnownHostsFile=${cwd}/known`,
    'LogLevel=ERROR',
  ];
  const ssh = [
    '-F',
    'none',
    '-i',
    join(scratch, 'key'),
    ...settings.flatMap((setting) => ['-o', setting]),
    `debian@${address}`,
  ];
  const guest: Guest = {
    address,
    run: async (script, input) =>
      (await execa('ssh', [...ssh, script], { input: input ?? '', timeout: PATIENTLY.withinMs })).stdout,
    until: (subject, script) =>
      waitFor(subject, PATIENTLY, () =>
        guest.run(script).then(done, (error: Error) => notYet(lastLines(error.message, 5))),
      ),
    untilConsole: (pattern, meanwhile) =>
      waitFor(`${pattern} on the console of ${address}`, PATIENTLY, async () => {
        await meanwhile?.();
        const log = (await readIfPresent(join(cwd, 'console.log'))) ?? '';
        const line = log.split('\n').find((each) => pattern.test(each));
        return line ? done(line) : notYet(lastLines(log, 20));
      }),
  };
  return guest;
}
